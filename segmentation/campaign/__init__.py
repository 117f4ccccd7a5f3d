"""Campaigns: planning and costing offers, selecting recipients, and evaluating the results."""

lazy from segmentation.campaign.addresses import find_email_column
lazy from segmentation.campaign.assumptions import Assumptions, parse_period_days
lazy from segmentation.campaign.economics import costs
lazy from segmentation.campaign.evidence import PROPOSAL_TEST_AGAIN, OfferEvidence
lazy from segmentation.campaign.planning import Plan, compute_segment_revenue
lazy from segmentation.campaign.record import is_campaign_record, read_campaign_start_days
lazy from segmentation.campaign.results import Evaluation

__all__ = [
    "PROPOSAL_TEST_AGAIN",
    "Assumptions",
    "Evaluation",
    "OfferEvidence",
    "Plan",
    "compute_segment_revenue",
    "costs",
    "find_email_column",
    "is_campaign_record",
    "parse_period_days",
    "read_campaign_start_days",
]
