"""The fitting pipeline: from a table and a `Spec` to a `Model`."""

lazy from segmentation.pipeline.fit_api import fit_table
lazy from segmentation.pipeline.spec import Spec

__all__ = ["Spec", "fit_table"]
