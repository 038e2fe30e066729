"""`jaxmdp info`."""

from dataclasses import asdict

from jaxmdp import report
from jaxmdp.cli import inputs, outputs

_NAMES_SHOWN = 8


def info(
    model: inputs.ModelName,
    layout: inputs.Layout = "jaxmdp",
    key: inputs.IdleKey = 0,
    out: inputs.Out = None,
    as_json: inputs.Json = False,
) -> None:
    """Check a model and give its sizes."""
    with outputs.errors_as_messages(as_json):
        file, request = inputs.load_model(model, layout), {"model": model}
        outputs.claim(out, request)
        labels = asdict(file.labels)
        if not as_json:
            rows = [
                (
                    axis,
                    f"{len(names):,}",
                    " ".join(names[:_NAMES_SHOWN]) + " ..." * (len(names) > _NAMES_SHOWN),
                )
                for axis, names in labels.items()
                if names
            ]
            discount = "no discount" if file.discount is None else f"discount {file.discount:g}"
            title = f"{model}: {type(file.model).__name__} with {file.sense}s, {discount}"
            report.print_table(title, ("", "count", "names"), rows)
        sizes = {axis: len(names) for axis, names in labels.items()}
        details = {"discount": file.discount, "sense": file.sense, "labels": labels}
        outputs.publish({"request": request, **sizes, **details}, as_json, out)
