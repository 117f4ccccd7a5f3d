"""The method section of the workbook and the report."""

from segmentation.campaign.planning import Plan
from segmentation.common.formatting import format_count, format_list
from segmentation.features.fitting import describe_transforms
from segmentation.features.numeric import SCALING_DESCRIPTIONS
from segmentation.model.segmented import Segmented


def describe_methodology(segmented: Segmented, plan: Plan) -> list[tuple[str, str]]:
    """Return (title, description) pairs that state how the model was fitted and costed."""
    model = segmented.model
    if model.changes:
        k_reason = "Merged or split by the analyst."
    elif model.k == model.elbow.advised_k:
        k_reason = model.elbow.advice
    else:
        k_reason = f"Chosen over the advised {model.elbow.advised_k}."
    customers = format_count(model.training_row_count, "customer")
    feature_titles = (feature.title for feature in model.inputs)
    items = [
        ("Method", f"K-means with multiple restarts (seed {model.seed}) on {customers}."),
        ("Features", format_list(feature_titles, max_items=len(model.features))),
        ("Scaling", SCALING_DESCRIPTIONS[model.scaling]),
        ("Segments", f"{model.k}. {k_reason}"),
    ]
    # A step with no name is a row filter; the others are derived columns.
    items += [
        ("Rows kept" if step.name is None else step.name, step.expression)
        for step in model.redacted_steps
    ]
    if model.recipe.summing:
        items.append(("Forecast", model.recipe.summing.forecast_sentence))
    for feature in model.inputs:
        details = describe_transforms(feature)
        if feature.weight != 1:
            details.append(f"weight {feature.weight:g}")
        # The last share is that of the blank cells.
        if feature.shares[-1]:
            details.append(f"blanks filled with {feature.imputed_value_text}")
        if details:
            items.append((feature.title, "; ".join(details)))
    if model.has_control_group:
        items.append(("Control group", f"Drawn at random by {model.id_column}; it gets no offer."))
    if plan.assumptions_text:
        items.append(("Assumed", plan.assumptions_text))
    return items
