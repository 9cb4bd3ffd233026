"""The reference, from the docstrings. As a script, write it to docs/reference.

The pages are committed, so that they can be read without building the site.
"""

import dataclasses
import inspect
import re
import textwrap
import typing
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import ratefit as rf
from ratefit.data.reading.options import ReadOptions

FOLDER = Path(__file__).resolve().parent.parent / "reference"
NOTICE = "<!-- Made from the docstrings by docs/tools/reference.py. Edit those, and run it again. -->"

# Each page's title, its guide, and the parts of the package that it covers.
PAGES = {
    "models": ("Models", "fitting", ("model", "loading", "scoring", "estimator", "errors", "display")),
    "inference": ("Tests and diagnostics", "inference", ("inference", "significance")),
    "evaluation": ("Evaluation", "evaluation", ("evaluate", "data.splitting", "data.resampling")),
    "data": ("Files and example data", "reading", ("data", "datasets")),
    "exploring": ("Exploring and explaining", "explore", ("explore",)),
    "pricing": ("Pricing", "pricing", ("actuarial.pricing",)),
    "experience": ("Experience studies", "experience", ("actuarial.experience",)),
    "reserving": ("Reserving", "reserving", ("actuarial.reserving",)),
    "reports": ("Reports and studies", "report", ("reporting", "study")),
    "plots": ("Plots", "plots", ("plot",)),
}

# Members that have no underscore because other parts of the package use them. They are not for users.
INTERNAL = {
    "Model": {
        "options",
        "predictor",
        "account",
        "stored",
        "fit",
        "any_fit",
        "require_fit",
        "require_fit_in_memory",
        "saved_smearing",
        "fitted",
        "smearing",
        "statistic",
    },
    "RatingPlan": {"rating_tables", "inputs", "expressions"},
    "PartitionedTable": {"schema", "read", "description", "files", "check", "empty", "partitions", "names"},
    "ImprovementScale": {"factors"},
    "Reconciliation": {"cautions"},
    "Summary": {"of"},
    "TrueModel": {"slopes"},
}
_RETURNS = {
    "DataFrame": "a polars DataFrame",
    "ndarray": "a NumPy array",
    "NDArray": "a NumPy array",
    "Figure": "a matplotlib figure",
}
_ITEM = re.compile(r"^(\w+(?:, \w+)*): ", re.MULTILINE)


def exported() -> dict[str, Any]:
    modules = {"rf": rf, "rf.plot": rf.plot, "rf.datasets": rf.datasets}
    found = {f"{prefix}.{name}": getattr(each, name) for prefix, each in modules.items() for name in each.__all__}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}


@cache
def entries() -> dict[str, Any]:
    """What is exported, and then the classes that it gives back."""
    found = exported() | {"ReadOptions": ReadOptions}
    values = list(found.values())
    for value in values:
        for result in _results(value):
            if not any(result is known for known in values):
                found[result.__name__] = result
                values.append(result)
    return found


def _results(value: Any) -> Iterator[type]:
    if inspect.isclass(value):
        functions, hints = [_function(each) for each in members(value).values()], list(_fields(value).values())
    else:
        functions, hints = [value] if inspect.isfunction(value) else [], []
    for hint in hints + [inspect.signature(function).return_annotation for function in functions]:
        yield from (each for each in (hint, *typing.get_args(hint)) if _is_ours(each))


def _is_ours(hint: Any) -> bool:
    return inspect.isclass(hint) and hint.__module__.startswith("ratefit")


def _is_public(owner: type, name: str) -> bool:
    return not name.startswith("_") and name not in INTERNAL.get(owner.__name__, ())


def _fields(owner: type) -> dict[str, Any]:
    fields = dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ()
    return {field.name: field.type for field in fields if _is_public(owner, field.name)}


def members(owner: type) -> dict[str, Any]:
    """Methods and properties, with those inherited from within the package."""
    found = {name: each for base in reversed(owner.__mro__) if _is_ours(base) for name, each in vars(base).items()}
    # scikit-learn plants its own set_fit_request and the like in a subclass, and they are not functions.
    return {name: each for name, each in found.items() if _is_public(owner, name) and _function(each)}


def _function(member: Any) -> Any:
    inner = getattr(member, "fget", None) or getattr(member, "func", None) or getattr(member, "__func__", member)
    return inner if inspect.isfunction(inner) else None


def docstring(value: Any) -> str:
    """Empty where there is none, or only the signature that `dataclass` puts in its place."""
    text = inspect.getdoc(_function(value)) if _function(value) else value.__doc__
    return "" if not text or re.match(r"[A-Z]\w*\(\w+:", text) else inspect.cleandoc(text)


def _markdown(text: str) -> str:
    """Lines of the form "name: meaning" become a list, and signs that Markdown would act on are escaped."""
    paragraphs = []
    for paragraph in re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE).split("\n\n"):
        parts = re.split(r"(`[^`]*`)", textwrap.dedent(paragraph))
        parts[::2] = [part.replace("*", r"\*").replace("<", "&lt;") for part in parts[::2]]
        paragraph = "".join(parts)
        if _ITEM.match(paragraph):
            paragraph = _ITEM.sub(lambda item: "- `" + item[1].replace(", ", "`, `") + "`: ", paragraph)
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def _parameters(value: Any) -> list[inspect.Parameter]:
    return [each for each in inspect.signature(value).parameters.values() if each.name not in ("self", "cls")]


def _call(name: str, value: Any) -> str:
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in _parameters(value)])
    text = name + str(bare).replace("'", '"').replace("<factory>", "...")
    return f"```py\n{textwrap.fill(text, 100, subsequent_indent='    ', break_on_hyphens=False)}\n```"


def _describe_function(name: str, function: Any) -> list[str]:
    parts = [_call(name, function), _markdown(docstring(function))]
    for each in _parameters(function):
        if typing.get_origin(each.annotation) is typing.Literal:
            choices = ", ".join(f'`"{choice}"`' for choice in typing.get_args(each.annotation))
            parts.append(f"`{each.name}` is one of {choices}.")
    hint = inspect.signature(function).return_annotation
    result = hint if isinstance(hint, str) else getattr(hint, "__name__", "")
    links = {value.__name__: _link(label) for label, value in entries().items() if inspect.isclass(value)}
    if returned := (_RETURNS | links).get(result):
        parts.append(f"Returns {returned}.")
    return parts


def _describe_class(name: str, owner: type) -> list[str]:
    is_built_by_users = name.startswith("rf.") and not issubclass(owner, Exception) and not _is_returned(owner)
    parts = [_call(name, owner)] if is_built_by_users else []
    parts.append(_markdown(docstring(owner)))
    listed = {field for names in _ITEM.findall(re.sub(r"\n +", "\n", docstring(owner))) for field in names.split(", ")}
    if not is_built_by_users and (fields := [f"`{field}`" for field in _fields(owner) if field not in listed]):
        parts.append(f"{'Other attributes' if listed else 'Attributes'}: {', '.join(fields)}.")
    found = members(owner)
    properties = {key: each for key, each in found.items() if isinstance(each, property | cached_property)}
    lines = (f"- `{key}`: {' '.join(_markdown(docstring(each)).split())}" for key, each in properties.items())
    parts.append("\n".join(line.removesuffix(": ") for line in lines))
    for key, method in found.items():
        if key not in properties:
            parts += [f"### {owner.__name__}.{key}", *_describe_function(key, _function(method))]
    return parts


def _is_returned(owner: type) -> bool:
    values = exported().values()
    return any(type(value) is owner or (inspect.isfunction(value) and owner in _results(value)) for value in values)


def _describe(name: str, value: Any) -> list[str]:
    if inspect.isclass(value):
        return _describe_class(name, value)
    if inspect.isfunction(value):
        return _describe_function(name, value)
    return [_summary(value)]


def _summary(value: Any) -> str:
    if isinstance(value, rf.datasets.TrueModel):
        return f"The {_link('rf.datasets.TrueModel')} behind `{value.formula}`."
    return " ".join(_markdown(docstring(value)).split("\n\n")[0].split())


def _page_of(value: Any) -> str:
    module = value.__module__.removeprefix("ratefit.") + "."
    return next(page for page, (_, _, parts) in PAGES.items() if module.startswith(tuple(f"{p}." for p in parts)))


def _link(name: str) -> str:
    return f"[`{name}`]({_page_of(entries()[name])}.md#{name.lower().replace('.', '')})"


_INTRODUCTION = """\
Every public name, from its docstring. `help(rf.glm)` shows the same text. Names without `rf.` are results, which you
get from a function and never need to import. Arguments after a `*` must be given by name.
[The conventions](../index.md#conventions) hold throughout."""


def pages() -> dict[str, str]:
    """The text of each file, by its name."""
    texts, index = {}, ["# Reference", NOTICE, _INTRODUCTION]
    for page, (title, guide, _) in PAGES.items():
        own = {name: value for name, value in entries().items() if _page_of(value) == page}
        names = sorted(own, key=lambda name: (not inspect.isfunction(own[name]), not name.startswith("rf."), name))
        parts = [f"# {title}", NOTICE, f"For examples, start from [the guide](../{guide}.md)."]
        for name in names:
            parts += [f"## {name}", *_describe(name, own[name])]
        texts[f"{page}.md"] = parts
        listed = (f"- {_link(name)}: {_summary(own[name])}" for name in names if name.startswith("rf."))
        index += [f"## {title}", "\n".join(listed)]
    return {name: "\n\n".join(filter(None, parts)) + "\n" for name, parts in (texts | {"index.md": index}).items()}


if __name__ == "__main__":
    for file, text in pages().items():
        (FOLDER / file).write_text(text, encoding="utf-8", newline="\n")
