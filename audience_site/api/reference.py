"""The documentation page's content, read from the OpenAPI description so that the two cannot differ."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

Json = Mapping[str, Any]


def sections(description: Json, origin: str) -> dict[str, list[dict[str, Any]]]:
    schemas = description["components"]["schemas"]
    found = defaultdict(list)
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            found[operation["tags"][0]].append(_entry(method.upper(), path, operation, schemas, origin))
    return dict(found)


def _entry(method: str, path: str, operation: Json, schemas: Json, origin: str) -> dict[str, Any]:
    status = min(operation["responses"])
    takes, gives = _body(operation.get("requestBody", {})), _body(operation["responses"][status])
    inputs = _properties(takes, schemas)
    return {
        "title": operation["summary"].capitalize(),
        "description": operation.get("description", ""),
        "role": operation["x-role"],
        "method": method,
        "path": path,
        "status": status,
        "takes": inputs,
        "gives": _properties(gives.get("items", gives), schemas),
        "gives_many": "items" in gives,
        "example": _curl(
            method, origin + path, {each["name"]: each["example"] for each in inputs if each["required"]}
        ),
    }


def _body(message: Json) -> Json:
    schema: Json = message.get("content", {}).get("application/json", {}).get("schema", {})
    return schema


def _properties(schema: Json, schemas: Json) -> list[dict[str, Any]]:
    model = schemas.get(schema.get("$ref", "").rpartition("/")[2], {})
    return [
        {
            "name": name,
            "type": _type(each, schemas),
            "required": name in model.get("required", ()),
            "description": each.get("description", ""),
            "example": next(iter(each.get("examples", ())), None),
        }
        for name, each in model.get("properties", {}).items()
    ]


def _type(schema: Json, schemas: Json) -> str:
    if "anyOf" in schema:
        return " or ".join(_type(each, schemas) for each in schema["anyOf"])
    if "$ref" in schema:
        return f"{{{', '.join(each['name'] for each in _properties(schema, schemas))}}}"
    if "enum" in schema:
        return " or ".join(map(json.dumps, schema["enum"]))
    return f"[{_type(schema['items'], schemas)}]" if "items" in schema else str(schema.get("type", "any"))


def _curl(method: str, url: str, body: Json) -> str:
    lines = [f"curl -X {method} {url}", '-H "Authorization: Bearer $TOKEN"']
    return " \\\n  ".join([*lines, f"--json '{json.dumps(body)}'"] if body else lines)
