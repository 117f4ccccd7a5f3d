"""A project's campaigns: recording each recipient list, and evaluating it from later data."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from segmentation.campaign.evidence import OfferEvidence, apply_proposal
from segmentation.campaign.recipients import find_superseding_campaign
from segmentation.campaign.record import Campaign, freeze
from segmentation.campaign.results import Evaluation, evaluate
from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import format_count, quote_text
from segmentation.model.segmented import Segmented
from segmentation.project.edits import edit_model
from segmentation.project.pricing import restore_evaluation, to_stored_evaluation
from segmentation.project.project import Project, parse_upload
from segmentation.project.state import (
    CampaignEntry,
    DatasetSnapshot,
    DataSource,
    ProjectState,
    ResultsSource,
    StoredEvaluation,
    compute_fingerprint,
)


def record_campaign(project: Project, *, is_scheduled: bool = False) -> tuple[Segmented, str]:
    """Record the next list, unless it is recorded already. Return it, and its record's key.

    A scheduled list is written over that day's earlier one, and so replaces its record too.
    """
    with project.lock:
        listed = project.next_recipient_list
        campaign = freeze(listed.segmented, project.assumptions, on=listed.start_date)
        if sent := listed.recorded_entry:
            new = campaign.terms
            update_terms(project, sent.key, assumptions=new.assumptions, offers=new.offers)
            return listed.segmented, sent.key

        def is_replaced(sent: CampaignEntry) -> bool:
            return is_scheduled and sent.is_scheduled and sent.listed_for == listed.start_date

        def staying(work: ProjectState) -> list[CampaignEntry]:
            return [sent for sent in work.campaigns if not is_replaced(sent)]

        titles, data = [sent.terms.title for sent in staying(project.state)], campaign.to_json()
        key, table = hashlib.sha256(data).hexdigest(), project.active_snapshot.source.upload.digest
        title = campaign.terms.title
        numbered = (title if n == 1 else f"{title} #{n}" for n in range(1, len(titles) + 2))
        terms = replace(campaign.terms, name=next(own for own in numbered if own not in titles))

        def recorded(work: ProjectState) -> ProjectState:
            if key in work.referenced_digests:
                return work
            for replaced in work.campaigns:
                if is_replaced(replaced) and replaced.table != table:
                    work = work.without_results_from(replaced.table)
            sent = CampaignEntry(
                key,
                terms,
                work.loose_results,
                None,
                (),
                campaign.key,
                table,
                listed.start_date,
                listed.draw_index,
                is_scheduled,
            )
            return replace(work, campaigns=(*staying(work), sent), loose_results=None)

        project.update_state(recorded, {key: data})
        return listed.segmented, key


def update_terms(project: Project, key: str, **parts: Any) -> None:
    """Correct fields of the `CampaignTerms`. Unless only the name changes, evaluate again."""
    with project.lock:
        sent = _get_campaign_entry(project, key)
        terms = replace(sent.terms, **parts)
        if terms == sent.terms:
            return
        changed: dict[str, Any] = (
            {} if parts.keys() == {"name"} else {"judgement": None, "tried": ()}
        )
        project.update_state(lambda work: work.with_campaign(key, terms=terms, **changed))
        update_evaluations(project)


def delete_campaign(project: Project, key: str) -> None:
    project.update_state(
        lambda work: replace(work, campaigns=tuple(s for s in work.campaigns if s.key != key))
    )


def _get_campaign_entry(project: Project, key: str) -> CampaignEntry:
    for sent in project.state.campaigns:
        if sent.key == key:
            return sent
    raise SegmentationError("That campaign has been deleted.", code="campaign_deleted")


def set_results(
    project: Project, key: str, results: ResultsSource | None, data: bytes | None = None
) -> None:
    """Attach, replace or remove a campaign's results. They stay even if a question is open."""
    with project.lock:
        files = {}
        if results and data is not None:
            files[results.upload.digest] = data
            project.read_upload(results.upload, "results", parse_upload(results.upload, data))
        parts: dict[str, Any] = {"results": results, "judgement": None, "tried": ()}
        project.update_state(lambda work: work.with_campaign(key, **parts), files)
        update_evaluations(project)


def apply_results_answer(
    project: Project, key: str, results: ResultsSource, choices: Mapping[str, Any]
) -> None:
    """Keep an answer about a campaign's results."""
    upload = DataSource(results.upload).with_answer(choices).upload
    set_results(project, key, ResultsSource(upload, results.choices.with_choices(choices)))


def evaluate_campaign(project: Project, sent: CampaignEntry, results: ResultsSource) -> Evaluation:
    """Judge a campaign by one file. This raises whatever stands in the way."""

    def judge() -> Evaluation:
        is_in_view = (
            project.state.active_snapshot
            and results.upload == project.active_snapshot.source.upload
        )
        table = project.read_upload(results.upload, "customers" if is_in_view else "results")
        record = project.load_campaign_record(sent)
        if cut_short is None:
            return evaluate(record, table, **vars(results.choices))
        days = cut_short.terms.first_day - sent.terms.first_day
        found = evaluate(record.with_terms(days=days), table, **vars(results.choices))
        message = (
            f"Only its first {format_count(days, 'day')} count: from then on, the same customers "
            f"had the offers of {quote_text(cut_short.terms.title)}."
        )
        notice = Notice(
            "results",
            message,
            code="campaign_superseded",
            values={"days": days, "campaign": cut_short.terms.title},
        )
        return replace(found, notices=[*found.notices, notice])

    # A file of results that the analyst gave has no days to leave out.
    cut_short = None if sent.results else _find_superseding_campaign(project, sent)
    key = sent.terms, results, cut_short and cut_short.terms
    return project.cache.get_or_compute(f"evaluation {sent.key}", key, judge)


def _find_superseding_campaign(project: Project, sent: CampaignEntry) -> Campaign | None:
    meanwhile = (s for s in project.state.campaigns if sent.terms.is_running_on(s.terms.first_day))
    return find_superseding_campaign(
        project.load_campaign_record(sent), map(project.load_campaign_record, meanwhile)
    )


def list_candidate_results(work: ProjectState, sent: CampaignEntry) -> list[ResultsSource]:
    """The file that the analyst gave, or else the project's logs that reach the send date."""
    if sent.results:
        return [sent.results]

    def reaches_it(period: DatasetSnapshot) -> bool:
        recipe = period.fit and period.fit.model.recipe
        return bool(recipe and recipe.summing and (recipe.as_of or 0) >= sent.terms.first_day)

    return [
        period.results_source
        for period in reversed(work.periods)
        if reaches_it(period) and period.source.upload.digest != sent.table
    ]


def update_evaluations(project: Project) -> None:
    """Set each campaign against any results that it has not met, and keep the fullest."""
    with project.lock:
        for sent in project.state.campaigns:
            if sent.terms.has_control_group:
                best, tried = _select_best_evaluation(project, sent)
                if tried != sent.tried:
                    project.update_state(
                        partial(
                            ProjectState.with_campaign, key=sent.key, judgement=best, tried=tried
                        )
                    )


def _select_best_evaluation(
    project: Project, sent: CampaignEntry
) -> tuple[StoredEvaluation | None, tuple[str, ...]]:
    best, tried = sent.judgement, sent.tried
    for results in list_candidate_results(project.state, sent):
        # A finished result holds still, whatever later exports say.
        if compute_fingerprint(results) not in tried and (best is None or best.is_interim):
            tried = *tried, compute_fingerprint(results)
            with suppress(SegmentationError):
                found = to_stored_evaluation(evaluate_campaign(project, sent, results))
                if best is None or not found.is_interim or (found.days or 0) > (best.days or 0):
                    best = found
    return best, tried


def collect_campaign_results(project: Project) -> list[tuple[CampaignEntry, Evaluation]]:
    """Each campaign that has a result, the earliest first."""
    update_evaluations(project)
    judged = ((sent, restore_evaluation(sent)) for sent in project.state.evaluated_campaigns)
    return [(sent, found) for sent, found in judged if found]


def accept_proposal(project: Project, fit_key: str, evidence: OfferEvidence) -> None:
    """Do what the evidence on a segment's offer proposes."""
    edit_model(project, fit_key, lambda now: apply_proposal(now.model, evidence))
