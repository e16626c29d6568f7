"""Describes the public surface as JSON, and says where a description breaks the promises of an earlier one."""

import dataclasses
import inspect
import sys
import tempfile
from importlib.metadata import entry_points
from pathlib import Path
from typing import is_typeddict

import typer
from pydantic import BaseModel

import langmem_plus
from langmem_plus import Memory, testing

_PROTOCOL_METHODS = ("__call__", "__enter__", "__exit__", "__aenter__", "__aexit__")
_POSITIONAL = ("positional_only", "positional_or_keyword", "var_positional")
_VARIADIC = ("var_positional", "var_keyword")


def describe(*, inherited):
    """Every public name, with its `traits` and, if it can be called, its `parameters`.

    With `inherited`, members that come from other libraries' classes count too. The snapshot leaves them out, as they
    are not ours to promise, but a method of ours may come to be inherited.
    """
    exported = {name: getattr(module, name) for module in (langmem_plus, testing) for name in module.__all__}
    surface = {module.__name__: {"traits": sorted(module.__all__)} for module in (langmem_plus, testing)}
    for name, value in exported.items():
        surface[name] = _describe_class(value) if inspect.isclass(value) else describe_function(value)
    classes = {name: value for name, value in exported.items() if inspect.isclass(value)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "procedure.md").write_text("Be brief.")
        with Memory.temporary(embeddings=None, chroma=None, worker=False, procedures=folder) as memory:
            classes["checkpointer"] = type(memory.checkpointer)
            classes["store"] = type(memory.store)
            surface["procedures"] = {"traits": _fields(type(memory.procedures))}
            surface |= {f"tool {tool.name}": _describe_tool(tool) for tool in memory.tools(scope="ada")}
    for name, owner in classes.items():
        surface |= {f"{name}.{member}": _describe_member(owner, member) for member in _members(owner, inherited)}
    surface |= {f"command {name}": _describe_command(command) for name, command in _commands().items()}
    return surface


def _is_ours(value):
    return value.__module__.partition(".")[0] == "langmem_plus"


def _members(owner, inherited):
    names = {name for base in owner.__mro__ if inherited or _is_ours(base) for name in vars(base)}
    public = {name for name in names if not name.startswith("_") or name in _PROTOCOL_METHODS}
    fields = {field.name for field in dataclasses.fields(owner)} if dataclasses.is_dataclass(owner) else set()
    return sorted(public - fields - {"model_config"})


def _describe_member(owner, name):
    member = inspect.getattr_static(owner, name)
    if inspect.isfunction(member):
        return describe_function(member)
    if isinstance(member, classmethod | staticmethod):
        return describe_function(getattr(owner, name), "on the class")
    return {"traits": ["attribute"]}


def describe_function(function, *traits):
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return {"traits": ["async" if is_async else "sync", *traits], "parameters": _parameters(function)}


def _describe_class(owner):
    public_bases = [base for base in owner.__mro__[1:] if not _is_ours(base) or base.__name__ in langmem_plus.__all__]
    if issubclass(owner, Exception):
        description = {"traits": [f"base {base.__name__}" for base in public_bases]}
    else:
        description = {"traits": _fields(owner)}
    # A Scope is only ever made by Memory, so its constructor is no promise.
    if inspect.isfunction(owner.__init__) and _is_ours(owner.__init__) and owner.__name__ != "Scope":
        description["parameters"] = _parameters(owner.__init__)
    elif issubclass(owner, BaseModel):
        description["parameters"] = _schema_parameters(owner.model_json_schema())
    return description


def _fields(owner):
    if dataclasses.is_dataclass(owner):
        return [f"field {field.name}" for field in dataclasses.fields(owner)]
    if issubclass(owner, BaseModel):
        ours = {name for base in owner.__mro__ if _is_ours(base) for name in inspect.get_annotations(base)}
        return [f"field {name}" for name in owner.model_fields if name in ours]
    if is_typeddict(owner):
        return [f"key {name}" for name in owner.__annotations__]
    if issubclass(owner, tuple):
        return [f"field {name} at {position}" for position, name in enumerate(owner._fields)]
    return []


def _parameter(names, kind, *, required, traits=()):
    return {"names": list(names), "kind": kind, "required": required, "traits": list(traits)}


def _parameters(function):
    described = []
    for each in inspect.signature(function).parameters.values():
        kind = each.kind.name.lower()
        required = each.default is each.empty and kind not in _VARIADIC
        if each.name != "self":
            described.append(_parameter([each.name], kind, required=required))
    return described


def _schema_parameters(schema):
    described = []
    for name, field in schema["properties"].items():
        values = field.get("items", field)
        if "$ref" in values:
            values = schema["$defs"][values["$ref"].rpartition("/")[2]]
        choices = [f"choice {choice}" for choice in values.get("enum", ())]
        required = name in schema.get("required", ())
        described.append(_parameter([name], "keyword_only", required=required, traits=choices))
    return described


def _describe_tool(tool):
    return {"traits": [], "parameters": _schema_parameters(tool.tool_call_schema.model_json_schema())}


def _commands():
    """Found through the installed script, so that the module behind it may be renamed."""
    [script] = entry_points(group="console_scripts", name="langmem-plus")
    module = sys.modules[script.load().__module__]
    app = next(value for value in vars(module).values() if isinstance(value, typer.Typer))
    return typer.main.get_command(app).commands


def _describe_command(command):
    described = []
    for each in command.params:
        traits = []
        if each.envvar:
            traits.append(f"variable {each.envvar}")
        if each.multiple or each.nargs == -1:
            traits.append("repeats")
        if each.param_type_name == "argument":
            kind = "positional_only"
        elif each.is_flag:
            kind = "flag"
        else:
            kind = "option"
        described.append(_parameter([*each.opts, *each.secondary_opts], kind, required=each.required, traits=traits))
    return {"traits": [], "parameters": described}


def breaks(released, current):
    """How code that was written against `released` could fail against `current`. Additions are no break."""
    if current is None:
        return ["it is gone"]
    found = [f"lost: {trait}" for trait in released["traits"] if trait not in current["traits"]]
    if "parameters" not in released:
        return found
    before, after = released["parameters"], current.get("parameters", [])
    for old in before:
        found += [f"{old['names'][0]}: {problem}" for problem in _parameter_breaks(old, before, after)]
    for new in after:
        if new["required"] and _counterpart(new, before) is None:
            found.append(f"{new['names'][0]}: new and required")
    return found


def _counterpart(parameter, others):
    if parameter["kind"] in _VARIADIC:  # No caller writes the name of *args or **options.
        return next((other for other in others if other["kind"] == parameter["kind"]), None)
    return next((other for other in others if set(other["names"]) & set(parameter["names"])), None)


def _parameter_breaks(old, before, after):
    new = _counterpart(old, after)
    if new is None:
        yield "gone"
        return
    if old["kind"] not in _VARIADIC:
        yield from (f"lost the name {name}" for name in old["names"] if name not in new["names"])
    if new["kind"] not in (old["kind"], "positional_or_keyword"):
        yield f"now {new['kind']}"
    elif old["kind"] in _POSITIONAL and _position(new, after) != _position(old, before):
        yield "moved"
    if new["required"] and not old["required"]:
        yield "now required"
    yield from (f"lost: {trait}" for trait in old["traits"] if trait not in new["traits"])


def _position(parameter, parameters):
    return [each for each in parameters if each["kind"] in _POSITIONAL].index(parameter)
