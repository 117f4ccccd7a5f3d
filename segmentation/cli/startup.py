"""Start-up optimizations for the command line: lazy imports and background imports."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

lazy from segmentation.common.parallel import open_background_worker


def defer_imports() -> None:
    """Make the imports of this package and of scikit-learn lazy, for the whole process.

    Importing KMeans otherwise loads most of scikit-learn and SciPy, which takes half a second.
    """
    sys.set_lazy_imports_filter(_can_defer_import)
    sys.set_lazy_imports("all")


def restore_eager_imports() -> None:
    """Undo `defer_imports`."""
    sys.set_lazy_imports("normal")
    sys.set_lazy_imports_filter(None)


def _can_defer_import(importer: str | None, _imported: str, names: tuple[str, ...] | None) -> bool:
    """Return whether an import can be lazy. `names` is None unless it is a `from` import."""
    # In scikit-learn, the top-level module and plain `import` statements may rely on side effects.
    package, _, module = (importer or "").partition(".")
    return package == "segmentation" or (package == "sklearn" and bool(module and names))


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Disable garbage collection in the block, and then freeze the objects that exist.

    Imports create no garbage, and the collections that they trigger slow a small job noticeably.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def import_kmeans_in_background() -> Iterator[None]:
    """Import KMeans on a thread while the block runs. Reading a file mostly releases the GIL."""
    with suspend_garbage_collection(), open_background_worker() as submit:
        submit(lambda: import_module("sklearn.cluster").KMeans)
        yield
