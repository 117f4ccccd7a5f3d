"""Customer segmentation and campaign planning from a customer table or an order log."""

# The imports are lazy, so that `--help` and `label` do not pay for importing scikit-learn.
lazy from segmentation.analysis.drift import drift
lazy from segmentation.analysis.history import segment_history, trend
lazy from segmentation.analysis.outcomes import predict_outcome
lazy from segmentation.analysis.product_affinity import top_products
lazy from segmentation.analysis.profiles import portraits, summary
lazy from segmentation.analysis.risk import outcome_by_segment
lazy from segmentation.analysis.rules import rules
lazy from segmentation.analysis.transitions import moves
lazy from segmentation.analysis.uplift import lifts
lazy from segmentation.analysis.validation import held_out, second_opinions, silhouette, stability
lazy from segmentation.analysis.verdict import verdict
lazy from segmentation.campaign.assumptions import Assumptions
lazy from segmentation.campaign.economics import break_even_pct, costs
lazy from segmentation.campaign.evidence import evidence_for
lazy from segmentation.campaign.mailing import choose_recipients
lazy from segmentation.campaign.planning import Plan, plan, suggest_offers
lazy from segmentation.campaign.record import Campaign, freeze, load_campaign
lazy from segmentation.campaign.results import evaluate, evaluate_test
lazy from segmentation.common.errors import Answer, Notice, Question, SegmentationError
lazy from segmentation.common.progress import progress_to
lazy from segmentation.exports.mail_tools import mail_list
lazy from segmentation.exports.report import report
lazy from segmentation.exports.sql.query import to_sql
lazy from segmentation.exports.tables import segment_lists, write_table
lazy from segmentation.exports.workbook import workbook
lazy from segmentation.io.file_options import reading_of, written_as
lazy from segmentation.io.query import read_query
lazy from segmentation.io.reader import read_table
lazy from segmentation.model.loading import load
lazy from segmentation.model.model import Model
lazy from segmentation.model.segment import Segment
lazy from segmentation.model.segmented import Segmented
lazy from segmentation.pipeline.estimator import Segmenter
lazy from segmentation.pipeline.fit_api import fit
lazy from segmentation.preprocessing.rfm import rfm
lazy from segmentation.project.shelf import Shelf
lazy from segmentation.schema.consent.rules import ContactRule
lazy from segmentation.schema.orders.log_mapping import OrderChoices
lazy from segmentation.schema.schema import Schema
lazy from segmentation.schema.table import describe_columns

__all__ = [
    "Answer",
    "Assumptions",
    "Campaign",
    "ContactRule",
    "Model",
    "Notice",
    "OrderChoices",
    "Plan",
    "Question",
    "Schema",
    "Segment",
    "SegmentationError",
    "Segmented",
    "Segmenter",
    "Shelf",
    "break_even_pct",
    "choose_recipients",
    "costs",
    "describe_columns",
    "drift",
    "evaluate",
    "evaluate_test",
    "evidence_for",
    "fit",
    "freeze",
    "held_out",
    "lifts",
    "load",
    "load_campaign",
    "mail_list",
    "moves",
    "outcome_by_segment",
    "plan",
    "portraits",
    "predict_outcome",
    "progress_to",
    "read_query",
    "read_table",
    "reading_of",
    "report",
    "rfm",
    "rules",
    "second_opinions",
    "segment_history",
    "segment_lists",
    "silhouette",
    "stability",
    "suggest_offers",
    "summary",
    "to_sql",
    "top_products",
    "trend",
    "verdict",
    "workbook",
    "write_table",
    "written_as",
]
