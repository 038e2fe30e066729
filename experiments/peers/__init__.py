"""The loops that a researcher would write without jaxmdp, for the benchmark."""
