"""The fitted model: fitting, segment assignment, offers, refitting and serialisation."""

lazy from segmentation.model.model import Model
lazy from segmentation.model.response import PastExperiment
lazy from segmentation.model.segment import (
    MAX_NAME_LENGTH,
    MAX_OFFER_LENGTH,
    MAX_SEGMENTS,
    MAX_STORY_LENGTH,
)
lazy from segmentation.model.segmented import Segmented

__all__ = [
    "MAX_NAME_LENGTH",
    "MAX_OFFER_LENGTH",
    "MAX_SEGMENTS",
    "MAX_STORY_LENGTH",
    "Model",
    "PastExperiment",
    "Segmented",
]
