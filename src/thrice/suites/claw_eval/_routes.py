"""Extracts the FastAPI routes of a mock service from its syntax tree."""

import ast
import re
from dataclasses import dataclass

_HTTP_METHODS = ("get", "post", "put", "patch", "delete")
_ROUTING_ATTRIBUTES = (*_HTTP_METHODS, "include_router", "add_api_route", "api_route", "add_route", "route", "mount")


@dataclass(frozen=True)
class ServiceRoute:
    method: str
    path_pattern: re.Pattern[str]
    line: int
    fields: dict[str, bool] | None
    """Whether each field of the request body is required. None if static analysis cannot list every field."""

    @property
    def required_fields(self) -> list[str]:
        return [name for name, is_required in (self.fields or {}).items() if is_required]


def extract_routes(tree: ast.Module) -> list[ServiceRoute] | None:
    """Return the routes, or None unless each one is a top-level function decorated with a literal path."""
    classes = {statement.name: statement for statement in tree.body if isinstance(statement, ast.ClassDef)}
    routes = []
    for statement in tree.body:
        if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            if any(_get_app_attribute(node) in _ROUTING_ATTRIBUTES for node in ast.walk(statement)):
                return None
            continue
        for decorator in statement.decorator_list:
            if not isinstance(decorator, ast.Call):
                continue
            attribute = _get_app_attribute(decorator.func)
            match decorator.args:
                case [ast.Constant(value=str(path)), *_] if attribute in _HTTP_METHODS:
                    path_pattern = re.compile(re.sub(r"\\\{.*?\\\}", ".+", re.escape(path)))
                    fields = _extract_body_fields(statement.args, classes)
                    routes.append(ServiceRoute(attribute, path_pattern, statement.lineno, fields))
                case _ if attribute in _ROUTING_ATTRIBUTES:
                    return None
    return routes or None


def _get_app_attribute(node: ast.AST) -> str:
    """Return NAME if `node` is `app.NAME`, and otherwise an empty string."""
    match node:
        case ast.Attribute(value=ast.Name(id="app"), attr=name):
            return name
    return ""


def _extract_body_fields(parameters: ast.arguments, classes: dict[str, ast.ClassDef]) -> dict[str, bool] | None:
    annotation = parameters.args[0].annotation if len(parameters.args) == 1 else None
    if annotation is None:
        return None
    model = classes.get(ast.unparse(annotation).removesuffix(" | None"))
    if model is None or list(map(ast.unparse, model.bases)) != ["BaseModel"]:
        return None
    fields = {}
    for member in model.body:
        match member:
            case ast.AnnAssign(target=ast.Name(id=name), value=value) if "alias" not in ast.unparse(member):
                fields[name] = value is None or _is_field_without_default(value)
            case ast.Expr() | ast.Pass():
                pass
            case _:
                return None
    return fields


def _is_field_without_default(value: ast.expr) -> bool:
    match value:
        case ast.Call(func=ast.Name(id="Field"), args=args, keywords=keywords):
            if args and ast.unparse(args[0]) != "...":
                return False
            return not any((keyword.arg or "").startswith("default") for keyword in keywords)
    return False
