"""Known order statuses and ledger row types, and their effects. Only whole values match.

Values whose meaning differs between shops are not listed, so that they raise a question:
"pending", "on hold", "closed", "open".
"""

from segmentation.parsing.categories import normalize_category
from segmentation.schema.orders.log_mapping import StatusEffect

STATUS_SEPARATORS = "_-"


def normalize_status(value: str) -> str:
    """One spelling for a status.

    >>> normalize_status("wc-on-hold"), normalize_status("PARTIALLY_REFUNDED")
    ('on hold', 'partially refunded')
    """
    if not normalize_category(value):
        return ""
    spaced = value.translate(str.maketrans(STATUS_SEPARATORS, " " * len(STATUS_SEPARATORS)))
    return (normalize_category(spaced) or normalize_category(value)).removeprefix("wc ")


def _build_effect_lookup(values: dict[StatusEffect, str]) -> dict[str, StatusEffect]:
    return {
        normalize_status(value): effect for effect in values for value in values[effect].split(", ")
    }


STATUS_EFFECTS = _build_effect_lookup(
    {
        "counts": (
            "paid, complete, completed, delivered, shipped, fulfilled, processing, processed, "
            "succeeded, success, successful, settled, captured, approved, confirmed, dispatched, "
            "invoiced, done, finished, ok, accepted, posted, cleared, received, collected, sold, "
            "picked up, in transit, out for delivery, partially refunded, partial refund, "
            "partly refunded, partially paid, partially shipped, partially fulfilled, "
            "partially returned, awaiting shipment, awaiting fulfillment, ready to ship, "
            "not returned, not refunded, not cancelled, bezahlt, abgeschlossen, versendet, "
            "versandt, geliefert, in bearbeitung, teilweise erstattet, pagado, completado, "
            "entregado, enviado, pago, concluído, entregue, aprovado, faturado, payé, payée, "
            "terminé, terminée, livré, livrée, expédié, expédiée, pagato, completato, consegnato, "
            "pagada, cobrada, cobrado, confirmado, paiement accepté, paidout, paid out, 入金済み, "
            "betaald, voltooid, verzonden, оплачен, выполнен, доставлен, 交易成功, 已完成, 已付款, "
            "已发货, 已支付, 部分退款, 完了, 発送済み, 완료"
        ),
        "left out": (
            "cancelled, canceled, cancel, failed, failure, void, voided, declined, denied, "
            "rejected, expired, abandoned, draft, checkout draft, trash, deleted, unpaid, "
            "not paid, pending payment, payment pending, awaiting payment, payment failed, "
            "incomplete, uncaptured, fraud, blocked, unavailable, storniert, fehlgeschlagen, "
            "processor declined, gateway rejected, erreur de paiement, quotation, quotation sent, "
            "abgebrochen, unbezahlt, annulé, annulée, échoué, échouée, cancelado, cancelada, "
            "anulado, anulada, fallido, recusado, annullato, geannuleerd, отменен, отменён, 取消, "
            "已取消, 交易关闭, 失败, 等待买家付款, 待付款, キャンセル, 취소"
        ),
        "refunded": (
            "refunded, refund, fully refunded, returned, return, returned to seller, chargeback, "
            "charged back, reversed, erstattet, rückerstattet, retourniert, retoure, reembolsado, "
            "estornado, devuelto, devolvido, remboursé, remboursée, rimborsato, "
            "terugbetaald, возврат, 退款, "
            "退款成功, 已退款, 退货, 返金, 返品"
        ),
    }
)
ROW_TYPE_EFFECTS = STATUS_EFFECTS | _build_effect_lookup(
    {
        "counts": (
            "sale, sales, order, purchase, charge, payment, invoice, receipt, sales receipt, "
            "capture, donation, renewal, verkauf, rechnung, venta, venda, vente, factura, "
            "fatura, facture, fattura, factuur, faktura"
        ),
        "subtracts": (
            "refund, partial refund, return, returns, sales return, credit note, credit memo, "
            "refund receipt, chargeback, gutschrift, retoure, erstattung, reembolso, devolución, "
            "nota di credito, nota de crédito, note de crédit, creditnota, kreditnota, "
            "kreditfaktura, factura rectificativa, korekta, stornorechnung, "
            "devolução, remboursement, avoir, возврат, 退款, 退货, 返金, 返品"
        ),
        "no sale": (
            "payout, fee, fees, service fee, stripe fee, transfer, withdrawal, topup, top up, "
            "shipping label, postage label, reserve, authorization, currency conversion, quote, "
            "estimate, expense, interest, auszahlung, gebühr"
        ),
    }
)
# Where a ledger has more than one of these, they may be the same money twice.
SALE_DOCUMENT_TYPES = frozenset({"order", "invoice", "payment", "receipt"})
# Either can be the sales, depending on whose books they are.
DEBIT_CREDIT_VALUES = frozenset({"debit", "credit", "dr", "cr"})
