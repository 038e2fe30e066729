"""jaxmdp beside its peers. `python -m experiments.benchmark [WORD]...` runs the cases named so."""
