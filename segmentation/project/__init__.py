"""Projects: their persistent state, and the results that are computed from it."""

lazy from segmentation.project.campaigns import collect_campaign_results
lazy from segmentation.project.directory import MAX_NAME_LENGTH, ProjectDirectory
lazy from segmentation.project.order_history import compare_order_logs
lazy from segmentation.project.pricing import collect_evidence, suggest_revenue_column
lazy from segmentation.project.project import Project
lazy from segmentation.project.shelf import get_retention_days, remove_expired_projects
lazy from segmentation.project.stale_data import check_unchanged_data
lazy from segmentation.project.state import (
    CampaignEntry,
    ProjectState,
    ResultsSource,
    ScoringInput,
    Upload,
    compute_fingerprint,
)
lazy from segmentation.project.weekly_job import (
    refresh_project,
    roll_back_on_failure,
    set_campaign_terms,
    write_and_record_list,
)

__all__ = [
    "MAX_NAME_LENGTH",
    "CampaignEntry",
    "Project",
    "ProjectDirectory",
    "ProjectState",
    "ResultsSource",
    "ScoringInput",
    "Upload",
    "bundle",
    "campaigns",
    "check_unchanged_data",
    "choices",
    "collect_campaign_results",
    "collect_evidence",
    "compare_order_logs",
    "compute_fingerprint",
    "downloads",
    "edits",
    "get_retention_days",
    "owner",
    "refresh_project",
    "remove_expired_projects",
    "roll_back_on_failure",
    "set_campaign_terms",
    "snapshots",
    "suggest_revenue_column",
    "write_and_record_list",
]
