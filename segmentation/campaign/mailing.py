"""`choose_recipients`: the entry point through which every interface builds a recipient list."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from segmentation.campaign.addresses import skip_unusable_addresses
from segmentation.campaign.assumptions import Assumptions
from segmentation.campaign.recipients import apply_campaign_history, apply_recipient_limits
from segmentation.campaign.record import Campaign
from segmentation.model.segmented import Segmented
from segmentation.parsing.dates import get_current_day, parse_unambiguous_date


def choose_recipients(
    segmented: Segmented,
    assumptions: Assumptions | None = None,
    *,
    on: date | str | None = None,
    earlier: Iterable[Campaign] = (),
    rest_days: int = 0,
    draw: int = 0,
    needs_address: bool = False,
) -> Segmented:
    """Return `segmented` with every customer who gets no offer on the date `on` marked as skipped.

    This skips the control groups of the `earlier` campaigns that are still running, their
    recipients for `rest_days` after they were sent, and customers beyond `at_most` or the budget.
    With `needs_address`, it also skips invalid and duplicate e-mail addresses. `draw` is added to
    the control seed, so each value selects another control group. `on` defaults to today.
    """
    model = segmented.model
    if draw:
        segmented = replace(segmented, model=model.with_control({}, seed=model.control_seed + draw))
    if needs_address:
        segmented = skip_unusable_addresses(segmented)
    send_day = parse_unambiguous_date(on) if on else get_current_day()
    segmented = apply_campaign_history(segmented, earlier, send_day, rest_days)
    return apply_recipient_limits(segmented, assumptions or Assumptions())
