"""Name prefixes for segmentations whose features are shares of spend by product family."""

from collections.abc import Sequence

from segmentation.common.arrays import IntArray
from segmentation.features.matrix import FeatureMatrix
from segmentation.naming.claims import Claim
from segmentation.naming.names import NamePrefix
from segmentation.naming.titles import capitalize_first_letter
from segmentation.naming.traits import compute_numeric_trait
from segmentation.schema.orders.products import ProductFamily

# A family is named if its share of the segment's spend reaches both limits. Lift is that share
# divided by the average customer's.
_MIN_LIFT = 1.25
_MIN_SPEND_SHARE = 0.12
_MAX_JOINED_TITLES_LENGTH = 32


def build_affinity_prefixes(
    families: Sequence[ProductFamily], matrix: FeatureMatrix, segment_indices: IntArray, k: int
) -> list[NamePrefix]:
    """Return a prefix per segment that names its one or two over-represented product families."""
    family_by_column = {family.column: family for family in families}
    traits = [
        trait
        for feature, column in zip(matrix.features, matrix.columns, strict=True)
        if feature.name in family_by_column
        and (trait := compute_numeric_trait(feature.name, column.numbers, segment_indices, k))
    ]
    prefixes = []
    for index in range(k):
        favorites = [
            trait
            for trait in traits
            if trait.means[index] >= max(_MIN_LIFT * trait.overall_mean, _MIN_SPEND_SHARE)
        ]
        if not favorites:
            prefixes.append(NamePrefix("Buyers of a bit of everything", Claim("", "mid")))
            continue
        favorites.sort(key=lambda trait: -trait.means[index])
        top_trait = favorites[0]
        titles = [family_by_column[trait.column].title for trait in favorites[:2]]
        titles = [
            title.lower() if title.isupper() or title.istitle() else title for title in titles
        ]
        joined_titles = " and ".join(titles)
        if len(family_by_column[top_trait.column].keys) > 1:
            text = f"Buyers of {titles[0].lower()}"
        elif len(joined_titles) <= _MAX_JOINED_TITLES_LENGTH:
            text = capitalize_first_letter(f"{joined_titles} buyers")
        else:
            text = capitalize_first_letter(f"{titles[0]} buyers")
        text_with_share = f"{text}, {top_trait.means[index]:.0%} of spend"
        prefixes.append(NamePrefix(text, Claim(top_trait.column, "high"), (text_with_share,)))
    return prefixes
