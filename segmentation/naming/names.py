"""Short, unique segment names: an optional prefix, then the most distinctive features."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from segmentation.clustering.distances import compute_squared_distances
from segmentation.common.arrays import FloatArray
from segmentation.features.matrix import Feature
from segmentation.naming.claims import Claim
from segmentation.naming.phrases import EXACT_DETAIL, PLAIN_DETAIL, SUPERLATIVE_DETAIL, Phrase
from segmentation.naming.titles import abbreviate_column_names, capitalize_first_letter
from segmentation.parsing.headers import make_unique_name, normalize_text

MAX_SUGGESTED_NAME_LENGTH = 40
_MAX_FALLBACK_NAME_LENGTH = 100
# Column titles are abbreviated to each of these lengths in turn, until the name fits.
_MAX_TITLE_LENGTHS = (24, 18, 14, 10)
# The weight of a difference from the nearest segment, relative to one from the overall mean.
_NEIGHBOR_CONTRAST_WEIGHT = 0.7
# The number of phrases in a name with no prefix, before duplicate names are resolved.
_MAX_PHRASES = 2
_DISAMBIGUATION_PASSES = 6
# The position of a phrase in a name, by claim kind. All other kinds come first.
_PHRASE_ORDER = {"low": 1, "mid": 2}

NameWithClaims = tuple[str, tuple[Claim, ...]]


@dataclass(frozen=True)
class NamePrefix:
    """The start of a name: a spend level, a lifecycle stage or a product affinity."""

    text: str
    claim: Claim
    # More specific texts, tried in order on duplicate names before a feature is added.
    alternatives: tuple[str, ...] = ()


@dataclass
class _NameDraft:
    """The state of one segment's name. `phrases` has one item per feature."""

    prefix: NamePrefix | None
    phrases: list[Phrase]
    # The detail level of each selected phrase by feature index, highest priority first.
    detail_levels: dict[int, int] = field(default_factory=dict)
    # 0 selects `prefix.text`, and n selects `prefix.alternatives[n - 1]`.
    prefix_variant: int = 0

    @property
    def prefix_claims(self) -> tuple[Claim, ...]:
        return (self.prefix.claim,) if self.prefix else ()


class SegmentNamer:
    """A generator of segment names from feature phrases.

    `prefix_columns` are the features that the prefixes already describe.
    """

    def __init__(self, features: Sequence[Feature], prefix_columns: Sequence[str]) -> None:
        column_names = [feature.name for feature in features]
        self._column_names = column_names
        self._candidate_indices = [
            index for index, name in enumerate(column_names) if name not in prefix_columns
        ]
        # One title per feature for each maximum length, longest first. "" if none fits.
        self._title_variants = [
            [
                " ".join((feature.display_name or "").replace("_", " ").split()) or title
                for feature, title in zip(
                    features, abbreviate_column_names(column_names, max_length), strict=True
                )
            ]
            for max_length in _MAX_TITLE_LENGTHS
        ]

    def generate_names(
        self,
        prefixes: Sequence[NamePrefix | None],
        phrases: list[list[Phrase]],
        centers: FloatArray,
        *,
        is_prefix_sufficient: bool,
    ) -> list[NameWithClaims]:
        """Return a unique name for each segment, with the claims that it makes.

        `phrases` is indexed by segment, then by feature. With `is_prefix_sufficient`, phrases are
        added only to distinguish duplicate names.
        """
        if len(centers) == 1:
            return [("All customers", ())]
        squared_distances = compute_squared_distances(centers, centers)
        np.fill_diagonal(squared_distances, np.inf)
        drafts = [
            _NameDraft(prefix, segment_phrases)
            for prefix, segment_phrases in zip(prefixes, phrases, strict=True)
        ]
        if not is_prefix_sufficient:
            for draft, neighbor_index in zip(drafts, squared_distances.argmin(axis=1), strict=True):
                feature_indices = self._select_distinctive_features(draft, phrases[neighbor_index])
                draft.detail_levels = dict.fromkeys(feature_indices, PLAIN_DETAIL)
        for _ in range(_DISAMBIGUATION_PASSES):
            for duplicates in self._group_duplicates(drafts):
                self._disambiguate_names(duplicates)

        rendered = [self._render_name(draft) for draft in drafts]
        for name in dict.fromkeys(name for name, _ in rendered):
            indices = [index for index, (text, _) in enumerate(rendered) if text == name]
            if len(indices) > 1 or not name:
                fallbacks = self._build_fallback_names([drafts[index] for index in indices])
                for index, fallback in zip(indices, fallbacks, strict=True):
                    rendered[index] = fallback
        unique_names: list[str] = []
        for name, _ in rendered:
            if name in unique_names:
                name = make_unique_name(name, unique_names).replace("_", " ")
            unique_names.append(name)
        return [(name, claims) for name, (_, claims) in zip(unique_names, rendered, strict=True)]

    def _build_fallback_names(self, drafts: list[_NameDraft]) -> list[NameWithClaims]:
        """Name `drafts` by the exact value of the feature in which they differ most."""

        def measure_difference(index: int) -> tuple[int, float]:
            template_count = _count_distinct_templates(drafts, index, EXACT_DETAIL)
            return template_count, _compute_z_score_range(drafts, index)

        feature_index = max(range(len(self._column_names)), key=measure_difference)
        title = self._title_variants[0][feature_index] or self._column_names[feature_index]
        names = []
        for draft in drafts:
            text = draft.phrases[feature_index].templates[EXACT_DETAIL].format(title)
            name = f"{draft.prefix.text}, {text}" if draft.prefix else capitalize_first_letter(text)
            names.append((name[:_MAX_FALLBACK_NAME_LENGTH], draft.prefix_claims))
        return names

    def _select_distinctive_features(
        self, draft: _NameDraft, neighbor_phrases: list[Phrase]
    ) -> list[int]:
        """Return the indices of the features to name: at most two, or one after a prefix."""
        phrases = draft.phrases

        def score_feature(index: int) -> tuple[bool, float]:
            phrase, neighbor = phrases[index], neighbor_phrases[index]
            # The z-scores of different category levels are not comparable.
            neighbor_z_score = neighbor.z_score if phrase.claim.level == neighbor.claim.level else 0
            contrast = abs(phrase.z_score - neighbor_z_score)
            score = abs(phrase.z_score) + _NEIGHBOR_CONTRAST_WEIGHT * contrast
            return phrase.is_notable, round(score, 6)

        def is_renderable(index: int) -> bool:
            _, claims = self._render_name(replace(draft, detail_levels={index: PLAIN_DETAIL}))
            return len(claims) > len(draft.prefix_claims)

        ranked = sorted(self._candidate_indices, key=score_feature, reverse=True)
        selected = list(islice(filter(is_renderable, ranked), 1 if draft.prefix else _MAX_PHRASES))
        # A high value is more informative than a low one, so include one if possible.
        if not draft.prefix and {phrases[index].claim.says for index in selected} == {"low"}:
            for index in ranked:
                if phrases[index].claim.says == "high" and is_renderable(index):
                    selected = [index, *selected[:-1]]
                    break
        # "Mid" is named only next to a notable feature, or if there are no others to choose.
        has_notable = any(phrases[index].is_notable for index in selected)
        return selected if has_notable or len(phrases) <= _MAX_PHRASES else []

    def _group_duplicates(self, drafts: list[_NameDraft]) -> list[list[_NameDraft]]:
        """Return the groups of drafts that render to the same normalised name."""
        drafts_by_name = defaultdict(list)
        for draft in drafts:
            name, _ = self._render_name(draft)
            drafts_by_name[normalize_text(name)].append(draft)
        return [group for group in drafts_by_name.values() if len(group) > 1]

    def _disambiguate_names(self, drafts: list[_NameDraft]) -> None:
        """Make duplicate names more specific: by the next prefix variant, or else by a phrase."""
        refinable_drafts = [
            draft
            for draft in drafts
            if draft.prefix and draft.prefix_variant < len(draft.prefix.alternatives)
        ]
        for draft in refinable_drafts:
            draft.prefix_variant += 1
        if refinable_drafts:
            return

        def measure_difference(index: int) -> tuple[bool, bool, float]:
            has_title = bool(self._title_variants[0][index])
            is_distinct = _count_distinct_templates(drafts, index, SUPERLATIVE_DETAIL) > 1
            return has_title, is_distinct, _compute_z_score_range(drafts, index)

        feature_index = max(range(len(self._column_names)), key=measure_difference)
        if _count_distinct_templates(drafts, feature_index, PLAIN_DETAIL) > 1:
            detail = PLAIN_DETAIL
        elif _count_distinct_templates(drafts, feature_index, SUPERLATIVE_DETAIL) > 1:
            detail = SUPERLATIVE_DETAIL
        else:
            detail = EXACT_DETAIL
        for draft in drafts:
            previous_detail = draft.detail_levels.pop(feature_index, PLAIN_DETAIL)
            # The new phrase gets the highest priority, so a long name drops it last.
            draft.detail_levels = {
                feature_index: max(detail, previous_detail)
            } | draft.detail_levels

    def _render_name(self, draft: _NameDraft) -> NameWithClaims:
        """Render `draft`, shortening titles and then dropping phrases until the name fits.

        The name is "" if the draft has no prefix and none of its selected phrases fits.
        """
        prefix_texts = []
        if draft.prefix:
            variants = [draft.prefix.text, *draft.prefix.alternatives]
            prefix_texts.append(variants[draft.prefix_variant])
        selected = [draft.phrases[index] for index in draft.detail_levels]
        for phrase_count in range(len(selected), 0, -1):
            phrases = sorted(
                selected[:phrase_count],
                key=lambda phrase: (_PHRASE_ORDER.get(phrase.claim.says, 0), phrase.feature_index),
            )
            for titles in self._title_variants:
                phrase_texts = [
                    phrase.templates[draft.detail_levels[phrase.feature_index]].format(
                        titles[phrase.feature_index]
                    )
                    for phrase in phrases
                ]
                name = ", ".join(prefix_texts + phrase_texts)
                has_titles = all(titles[phrase.feature_index] for phrase in phrases)
                if has_titles and len(name) <= MAX_SUGGESTED_NAME_LENGTH:
                    claims = draft.prefix_claims + tuple(phrase.claim for phrase in phrases)
                    return capitalize_first_letter(name), claims
        if prefix_texts:
            return capitalize_first_letter(prefix_texts[0]), draft.prefix_claims
        return "" if selected else "Close to average", ()


def _count_distinct_templates(drafts: list[_NameDraft], feature_index: int, detail: int) -> int:
    return len({draft.phrases[feature_index].templates[detail] for draft in drafts})


def _compute_z_score_range(drafts: list[_NameDraft], feature_index: int) -> float:
    return float(np.ptp([draft.phrases[feature_index].z_score for draft in drafts]))
