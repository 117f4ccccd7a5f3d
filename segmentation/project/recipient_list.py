"""Building a project's next recipient list, taking its earlier campaigns into account."""

from collections.abc import Callable
from dataclasses import dataclass

from segmentation.campaign.assumptions import Assumptions
from segmentation.campaign.mailing import choose_recipients
from segmentation.campaign.record import Campaign, freeze
from segmentation.model.segmented import Segmented
from segmentation.parsing.dates import parse_unambiguous_date
from segmentation.project.state import CampaignEntry, ProjectState


@dataclass(frozen=True, eq=False)
class RecipientList:
    """A list and its first day. `recorded_entry` is its campaign, if it has been recorded."""

    segmented: Segmented
    start_date: str
    draw_index: int
    recorded_entry: CampaignEntry | None = None


def build_recipient_list(
    work: ProjectState,
    segmented: Segmented,
    assumptions: Assumptions,
    day: str,
    record_of: Callable[[CampaignEntry], Campaign],
) -> RecipientList:
    """Make the list for `day`, unless it is that of a campaign which is still running."""
    table = work.periods[-1].source.upload.digest

    def is_draft_for(sent: CampaignEntry, on: str) -> bool:
        """Whether it is another version of that day's mailing."""
        return sent.listed_for == on and (sent.table == table or sent.is_scheduled)

    def earlier(on: str) -> list[CampaignEntry]:
        others = (sent for sent in work.campaigns if not is_draft_for(sent, on))
        return [sent for sent in others if sent.terms.sent_on <= on]

    def list_for(on: str, draw: int) -> Segmented:
        number = parse_unambiguous_date(on)
        recent = (
            record_of(sent)
            for sent in earlier(on)
            if sent.terms.is_running_on(number) or number - sent.terms.first_day < work.rest_days
        )
        return choose_recipients(
            segmented,
            assumptions,
            on=on,
            earlier=recent,
            rest_days=work.rest_days,
            draw=draw,
            needs_address=work.send_with is not None,
        )

    # An earlier release noted no more of a campaign than its record, and skipped nobody.
    for sent in work.campaigns:
        is_open = not sent.table and sent.terms.is_running_on(parse_unambiguous_date(day))
        if is_open and not segmented.question and record_of(sent).key == freeze(segmented).key:
            return RecipientList(segmented, sent.terms.sent_on, 0, sent)
    current = [
        sent
        for sent in work.campaigns
        if sent.table == table
        # A date that the analyst set for another day asks for another mailing.
        and (
            sent.listed_for == day
            or (not work.send_on and sent.terms.is_running_on(parse_unambiguous_date(day)))
        )
    ]
    for on, draw in dict.fromkeys((sent.listed_for, sent.draw) for sent in reversed(current)):
        again = list_for(on, draw)
        key = freeze(again).key if again.question is None else None
        for sent in current:
            if (sent.listed_for, sent.list_key) == (on, key):
                return RecipientList(again, on, draw, sent)
    # Every version of one mailing holds the same people back.
    drafts = [sent.draw for sent in work.campaigns if is_draft_for(sent, day)]
    draw = drafts[-1] if drafts else max((sent.draw + 1 for sent in earlier(day)), default=0)
    return RecipientList(list_for(day, draw), day, draw)
