"""An order log's columns as the typed lines that `orders.queries` reads."""

from sqlglot import exp

from segmentation.common.formatting import quote_text
from segmentation.exports.sql import text_keys
from segmentation.exports.sql.columns import ColumnReader
from segmentation.parsing.booleans import FALSE_TOKENS
from segmentation.parsing.categories import list_case_variants, normalize_lookup_strings
from segmentation.parsing.headers import normalize_header
from segmentation.parsing.missing_values import MISSING_TOKENS
from segmentation.preprocessing.recipe import OrderAggregation
from segmentation.preprocessing.sql_templates import (
    TemplateArgument,
    build_case,
    build_sql,
    to_literal,
)
from segmentation.preprocessing.steps import find_input_columns
from segmentation.schema.orders.effect_codes import EFFECT_CODES
from segmentation.schema.orders.log_mapping import (
    EXCLUDED_EFFECTS,
    OrderLogMapping,
    StatusEffect,
    StatusRule,
)
from segmentation.schema.orders.status_keywords import STATUS_SEPARATORS
from segmentation.schema.orders.statuses import get_default_effects


def read_line_columns(columns: ColumnReader, summing: OrderAggregation) -> dict[str, exp.Expr]:
    """Return the columns of `_sg_lines`. `as_of` and `order_day` read the clock table."""
    log = summing.log
    line: dict[str, exp.Expr] = {"as_of": exp.column("as_of")}
    step_inputs = set(map(normalize_header, find_input_columns(summing.steps)))
    for name in log.first_line_only:
        if normalize_header(name) in step_inputs:
            columns.fill_within_orders(name, columns.read_id_key(str(log.order)))
    line["failed_filter"] = columns.apply_steps(summing.steps) or to_literal(0)
    if log.order:
        line["order_key"] = columns.read_id_key(log.order)
    line["order_day"] = build_sql(
        "CASE WHEN $day < first_day OR $day > latest_day THEN NULL ELSE $day END",
        day=columns.build_value(log.date, "date"),
    )
    line |= _read_customer(columns, log)
    line |= {
        part: columns.build_value(name, "number") for part, name in log.numeric_columns.items()
    }
    effect_codes = [_add_effect_code(columns, status) for status in log.statuses]
    line |= {f"effect_{index}": code for index, code in enumerate(effect_codes)}
    if log.currency:
        _add_currency_check(columns, log.currency, line["failed_filter"], effect_codes)
    if products := summing.products:
        product_name = columns.build_value(products.column, "text")
        line["product_name"] = columns.dialect.fill_template(
            columns.dialect.binary_collation, product_name
        )
        product = build_sql(
            "CASE WHEN $key NOT IN ($excluded) THEN $key END",
            key=columns.build_value(products.column, "key"),
            excluded=[*MISSING_TOKENS, *products.charges],
        )
        line["product"] = columns.dialect.fill_template(columns.dialect.binary_collation, product)
    return line


def _read_customer(columns: ColumnReader, log: OrderLogMapping) -> dict[str, exp.Expr]:
    """Return the key and the text of the id of a line's payee, customer or guest."""
    keys, texts = [], []
    for name in filter(None, [log.payee, log.customer, log.guest]):
        id_key = columns.read_id_key(name)
        lower = text_keys.lower_ascii(id_key, columns.dialect)
        applies = build_sql("$id NOT IN ($anonymous)", id=lower, anonymous=["", *log.nobody])
        if log.payee and name != log.guest:
            sign_test = "$amount < 0" if name == log.payee else "COALESCE($amount, 0) >= 0"
            applies = applies.and_(
                build_sql(sign_test, amount=columns.build_value(str(log.amount), "number"))
            )
        keys.append((applies, text_keys.build_person_key(id_key, columns.dialect)))
        texts.append((applies.copy(), columns.build_value(name, "text")))
    return {
        "customer_key": columns.stages.add_column("customers", "customer_key", build_case(keys)),
        "customer_id": build_case(texts),
    }


def _add_effect_code(columns: ColumnReader, status: StatusRule) -> exp.Expr:
    """Add a line's effect code, as `encode_status_effects` does. A new status is an error."""
    stages, key = columns.stages, columns.build_value(status.column, "key")
    spaced = text_keys.replace_with_spaces(key, STATUS_SEPARATORS, columns.dialect)
    unprefixed = build_sql("CASE WHEN $x LIKE 'wc %' THEN SUBSTR($x, 4) ELSE $x END", x=spaced)
    status_key = stages.add_column("statuses", status.column, unprefixed, "words")
    effects: dict[str, StatusEffect] = dict.fromkeys(FALSE_TOKENS, "counts")
    if status.effects is not None:
        effects = get_default_effects(status.column) | status.expected | status.effects
    is_blank = build_sql("$key IN ($blanks)", key=key, blanks=MISSING_TOKENS)
    branches: list[tuple[exp.Expr, TemplateArgument]] = [(is_blank, exp.null())]
    for effect, code in EFFECT_CODES.items():
        values = [value for value in effects if effects[value] == effect]
        spellings = [
            text for value in values if not value.isascii() for text in list_case_variants(value)
        ]
        spellings += [f"{value}.0" for value in values if value.isdigit()]
        if keys := set(normalize_lookup_strings([*values, *spellings])):
            branches.append((build_sql("$key IN ($keys)", key=status_key, keys=keys), code))
    default = EFFECT_CODES["left out"] if status.effects is None else None
    effect_code = stages.add_column(
        "effects", status.column, build_case(branches, default), "effect"
    )
    if default is None:
        message = f"Column {quote_text(status.column)} has a new status. Label a file with it first"
        stages.add_check("checked", effect_code.is_(exp.null()).and_(is_blank.not_()), message)
    return effect_code


def _add_currency_check(
    columns: ColumnReader,
    currency: tuple[str, str],
    failed_filter: exp.Expr,
    effect_codes: list[exp.Expr],
) -> None:
    """Stop the query at a line that is summed, and is not in the model's currency."""
    name, expected = currency
    accepted = {*normalize_lookup_strings([expected]), *MISSING_TOKENS}
    is_invalid = build_sql(
        "$key NOT IN ($accepted)", key=columns.build_value(name, "key"), accepted=accepted
    )
    is_invalid = is_invalid.and_(failed_filter.eq(0))
    for code in effect_codes:
        effect = build_sql("COALESCE($code, $counts)", code=code, counts=EFFECT_CODES["counts"])
        is_invalid = is_invalid.and_(effect.isin(*map(EFFECT_CODES.get, EXCLUDED_EFFECTS)).not_())
    message = f"Column {quote_text(name)} has another currency than {expected.upper()}"
    columns.stages.add_check("checked", is_invalid, message)
