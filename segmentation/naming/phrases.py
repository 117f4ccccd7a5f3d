"""Short phrases that describe each feature of each segment, such as "high income"."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.formatting import format_number
from segmentation.features.categorical import CategoryFeature
from segmentation.features.matrix import FeatureMatrix
from segmentation.features.numeric import NumberFeature
from segmentation.naming.claims import Claim, ClaimKind
from segmentation.naming.traits import compute_level_traits, compute_numeric_trait
from segmentation.parsing.booleans import FALSE_TOKENS, TRUE_TOKENS
from segmentation.parsing.header_keywords import BIRTH_KEYWORDS, RECENCY_KEYWORDS, TENURE_KEYWORDS
from segmentation.parsing.headers import KeywordMatcher, tokenize_header
from segmentation.schema.roles import CLEAR_MAJORITY_SHARE

# Detail levels, which are indices into `Phrase.templates`.
PLAIN_DETAIL = 0
SUPERLATIVE_DETAIL = 1
EXACT_DETAIL = 2
# A feature is notable if its z-score reaches the first limit after scaling, and the second in the
# column's units.
MIN_NOTABLE_Z_SCORE = 0.4
_MIN_UNSCALED_Z_SCORE = 0.05
# Below this share of the segment, a level is qualified with "mostly".
_MIN_UNQUALIFIED_SHARE = 0.85
_MAX_LEVEL_LABEL_LENGTH = 24
_AGE_KEYWORDS = KeywordMatcher("age edad idade alter возраст")
_LOCATION_KEYWORDS = KeywordMatcher("*country city state")
# Columns whose values are clear without the column's title: "married", "student".
_SELF_DESCRIBING_KEYWORDS = KeywordMatcher(
    "*marital status gender sex *occupation job *education *ownership *country city"
)
_NON_BINARY_DIGITS = set("23456789")


@dataclass(frozen=True)
class Phrase:
    """The description of one feature of one segment.

    `templates` has one text per detail level, with `{}` for the column's title: for example
    "high {}", "highest {}" and "{} about 120".
    """

    feature_index: int
    claim: Claim
    z_score: float
    templates: tuple[str, str, str]

    @property
    def is_notable(self) -> bool:
        return self.claim.says != "mid"


def build_phrases(
    matrix: FeatureMatrix, segment_indices: IntArray, centers: FloatArray
) -> list[list[Phrase]]:
    """Return the phrases by segment, then by feature. `matrix` may be a sample of the table."""
    phrases_by_feature = []
    for index, feature in enumerate(matrix.features):
        values = matrix.columns[index].numbers
        if isinstance(feature, CategoryFeature):
            phrases = _build_category_phrases(index, feature, values, segment_indices, len(centers))
        else:
            coordinates = centers[:, matrix.dimension_slices[index].start]
            phrases = _build_numeric_phrases(index, feature, values, segment_indices, coordinates)
        phrases_by_feature.append(phrases)
    return [list(phrases) for phrases in zip(*phrases_by_feature, strict=True)]


def _get_numeric_templates(feature: NumberFeature) -> Sequence[str]:
    """Return the templates for the lowest, low, mid, high and highest values of `feature`."""
    name = feature.name
    if feature.display_name is None:
        age_templates = "youngest", "younger", "mid age", "older", "oldest"
        if BIRTH_KEYWORDS.matches(name):
            # A birth date is counted in days elapsed, whereas a higher birth year is younger.
            return age_templates if feature.kind == "date" else age_templates[::-1]
        # "Customer age" is a person's age, but "account age" is not.
        max_word_count = 2 if "customer" in name.lower() else 1
        is_personal = len(tokenize_header(name)) <= max_word_count or "idade" in name.lower()
        if _AGE_KEYWORDS.matches(name) and is_personal:
            return age_templates
        if RECENCY_KEYWORDS.matches(name):
            return "most recent", "seen lately", "mid recency", "not seen lately", "longest away"
        if TENURE_KEYWORDS.matches(name):
            return "newest", "newer", "mid tenure", "long-standing", "longest-standing"
    if feature.kind == "date":
        return "latest {}", "recent {}", "mid {}", "early {}", "earliest {}"
    return "lowest {}", "low {}", "mid {}", "high {}", "highest {}"


def _build_numeric_phrases(
    feature_index: int,
    feature: NumberFeature,
    values: FloatArray,
    segment_indices: IntArray,
    coordinates: FloatArray,
) -> list[Phrase]:
    """Return one phrase per segment. `coordinates` are the centres in this feature's dimension."""
    k = len(coordinates)
    lowest, low, mid, high, highest = _get_numeric_templates(feature)
    z_scores = (coordinates - feature.scaled_mean) / feature.scaled_deviation
    # The centres stand in for the means where there are no values to average.
    means = feature.inverse_transform(coordinates)
    unscaled_z_scores = z_scores
    if trait := compute_numeric_trait("", feature.mask_sentinel(values), segment_indices, k):
        means = np.where(trait.counts, trait.means, means)
        unscaled_z_scores = (means - trait.overall_mean) / (trait.standard_deviation or 1)
    is_sentinel = (values == feature.never) * 1.0
    sentinel_trait = compute_numeric_trait("", is_sentinel, segment_indices, k)
    unit_suffix = " days ago" if feature.kind == "date" else ""

    phrases = []
    kind: ClaimKind
    for index, (z_score, unscaled_z_score, mean) in enumerate(
        zip(z_scores, unscaled_z_scores, means, strict=True)
    ):
        exact = "{} about " + format_number(float(mean)) + unit_suffix
        if z_score >= MIN_NOTABLE_Z_SCORE and unscaled_z_score >= _MIN_UNSCALED_Z_SCORE:
            kind = "high"
            templates = high, highest if mean == means.max() else high, exact
        elif z_score <= -MIN_NOTABLE_Z_SCORE and unscaled_z_score <= -_MIN_UNSCALED_Z_SCORE:
            kind = "low"
            templates = low, lowest if mean == means.min() else low, exact
        else:
            # With a long tail, the scaled and unscaled z-scores can disagree. "Mid" is used only
            # if the unscaled mean is near the overall mean.
            kind = "mid"
            template = mid if abs(unscaled_z_score) < 2 * MIN_NOTABLE_Z_SCORE else exact
            templates = template, template, exact
        if (
            sentinel_trait
            and sentinel_trait.overall_mean
            and abs(sentinel_trait.z_scores[index]) >= MIN_NOTABLE_Z_SCORE
        ):
            if sentinel_trait.means[index] >= CLEAR_MAJORITY_SHARE:
                kind = "lacks"
                templates = "no {}", "no {}", "no {}"
            elif sentinel_trait.means[index] <= 1 - CLEAR_MAJORITY_SHARE:
                kind = "has"
                templates = "with {}", "with {}", exact
        # A large z-score that the unscaled values do not confirm must not affect the ranking.
        is_consistent = kind != "mid" or abs(z_score) < MIN_NOTABLE_Z_SCORE
        claim = Claim(feature.name, kind)
        phrases.append(
            Phrase(feature_index, claim, float(z_score) if is_consistent else 0.0, templates)
        )
    return phrases


def _is_boolean_level(feature: CategoryFeature, key: str) -> bool:
    """Return whether the level `key` of `feature` means yes or no."""
    boolean_keys = (*TRUE_TOKENS, *FALSE_TOKENS)
    if key not in boolean_keys:
        return False
    # 0 and 1 may be category codes.
    if key.isdigit() and (
        _SELF_DESCRIBING_KEYWORDS.matches(feature.name)
        or any(level.key in _NON_BINARY_DIGITS for level in feature.levels)
    ):
        return False
    # A single character is boolean only if all levels are: "F" next to "M" does not mean false.
    is_word = len(key) > 1 and key.isalpha()
    return is_word or all(level.key in boolean_keys for level in feature.levels)


def _build_level_template(feature: CategoryFeature, level_index: int) -> str:
    """Return the text for one level of `feature`, with `{}` for the column's title if needed."""
    level = feature.levels[level_index]
    if _is_boolean_level(feature, level.key):
        if tokenize_header(feature.name)[:1] == ["is"]:
            return "{}" if level.key in TRUE_TOKENS else "not {}"
        return "with {}" if level.key in TRUE_TOKENS else "no {}"
    label = " ".join(level.label.replace("_", " ").replace("{", "(").replace("}", ")").split())
    if len(label) > _MAX_LEVEL_LABEL_LENGTH:
        # Truncate at a word boundary, and drop any parenthesis.
        truncated = label[: _MAX_LEVEL_LABEL_LENGTH + 1].rpartition(" ")[0]
        label = truncated.split(" (")[0] or str(level_index + 1)
    has_multiple_words = len(tokenize_header(label)) > 1
    is_self_describing = _SELF_DESCRIBING_KEYWORDS.matches(feature.name) and (
        has_multiple_words or label[2:3].isalpha()
    )
    if label[:1].isalpha() and label[1:].islower() and not _LOCATION_KEYWORDS.matches(feature.name):
        label = label.lower()
    if is_self_describing or (has_multiple_words and len(label) > _MAX_LEVEL_LABEL_LENGTH / 2):
        return label
    # A word precedes the title ("gold tier"), and a code follows it ("tier 3").
    is_word = len(label) > 1 and label[0].isalpha()
    return f"{label} {{}}" if is_word else f"{{}} {label}"


def _build_category_phrases(
    feature_index: int,
    feature: CategoryFeature,
    values: FloatArray,
    segment_indices: IntArray,
    k: int,
) -> list[Phrase]:
    """Return one phrase per segment, about the segment's most frequent level."""
    bin_indices = np.nan_to_num(values, nan=feature.dimension_count + 1).astype(np.intp)
    labels = [level.label for level in feature.levels]
    traits = compute_level_traits("", labels, bin_indices, segment_indices, k)
    phrases = []
    for index in range(k):
        shares = np.nan_to_num([trait.means[index] for trait in traits] or [0])
        mode_index = int(shares.argmax())
        share = shares[mode_index]
        z_score = float(traits[mode_index].z_scores[index]) if traits else 0.0
        level_template = _build_level_template(feature, mode_index)
        if share >= CLEAR_MAJORITY_SHARE and z_score >= MIN_NOTABLE_Z_SCORE:
            claim = Claim(feature.name, "is", feature.levels[mode_index].key)
            qualified = f"mostly {level_template}"
        else:
            claim = Claim(feature.name, "mid")
            qualified = "mixed {}"
            z_score = 0.0
        template = level_template if share >= _MIN_UNQUALIFIED_SHARE else qualified
        exact = f"{share:.0%} {level_template}"
        phrases.append(Phrase(feature_index, claim, z_score, (template, template, exact)))
    return phrases
