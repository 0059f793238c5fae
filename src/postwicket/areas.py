"""Finds the routes, commands and workers that modules export."""

import importlib
import pkgutil
import sys
import traceback
from pathlib import Path
from typing import Any


def exported(packages: str, name: str) -> list[Any]:
    found = []
    for package in packages.split():
        folder = Path(__file__).parent / package
        for module in pkgutil.iter_modules([str(folder)]):
            path = folder / module.name
            path = path / "__init__.py" if module.ispkg else path.with_suffix(".py")
            if f"\n{name} = " in path.read_text():
                try:
                    found.append(
                        getattr(
                            importlib.import_module(f"postwicket.{package}.{module.name}"), name
                        )
                    )
                except Exception:
                    traceback.print_exc(file=sys.stderr)
    return found
