"""Whether a worker has the driver's code and sees its files."""

from collections.abc import Callable
from typing import Any

# Another version of one of these can give other numbers.
LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "lightgbm", "xgboost", "xgboost-cpu")


def inspector(paths: list[str]) -> Callable[[], dict[str, Any]]:
    """A function that describes the process it runs in. It travels by value, so it runs without deadzone."""
    libraries = LIBRARIES

    def inspect() -> dict[str, Any]:
        import hashlib
        from contextlib import suppress
        from importlib import metadata, util
        from pathlib import Path

        versions = {}
        for name in ("deadzone", *libraries):
            with suppress(metadata.PackageNotFoundError):
                versions[name.removesuffix("-cpu")] = metadata.version(name)
        if (spec := util.find_spec("deadzone")) and spec.origin:
            sources = sorted(file.read_bytes() for file in Path(spec.origin).parent.rglob("*.py"))
            digest = hashlib.sha256(b"".join(sources).replace(b"\r", b"")).hexdigest()
            versions["deadzone"] = f"{versions.get('deadzone')} (code {digest[:8]})"
        return {"versions": versions, "unseen": [path for path in paths if not Path(path).exists()]}

    return inspect


def complaint(driver: dict[str, Any], worker: dict[str, Any]) -> str | None:
    for name, version in driver["versions"].items():
        if (found := worker["versions"].get(name)) != version:
            has = f"{name} {found}" if found else f"no {name}"
            return f"has {has}, but this process has {name} {version}. Install the same on the workers."
    if unseen := sorted(set(worker["unseen"]) - set(driver["unseen"])):
        return (
            f"does not see {unseen[0]}. Raster work needs the layers and the run folder on a file system that "
            "workers share, under the same paths. Move them there, or run without a cluster option."
        )
    return None
