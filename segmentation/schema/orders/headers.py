"""Keyword sets, and the classification of an order log's headers by them.

A match is conclusive only if it covers every word of the header. "Sales" is an amount; "sales_rep"
and "operating_revenue" only contain an amount keyword, so they need evidence from the values, or
an answer from the user.
"""

import re
from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache

from segmentation.parsing.headers import build_word_set, split_compound_words

Keywords = Set[str]

# Words that add nothing.
STOP_WORDS = build_word_set("the of in at on is has de da do del du la le di des d s utc local")
ID = build_word_set(
    "id ids no nr num number numero nummer n key code codigo cod ref reference uid uuid guid "
    "identifier unique username номер код ид 编号 号 番号 번호"
)

CUSTOMER = build_word_set(
    "customer customers cust client buyer shopper purchaser payer donor patient kunde kunden klant "
    "kund cliente comprador acheteur pelanggan müşteri klient klienta клиент клиента покупатель "
    "покупателя 客户 顧客 고객 买家"
)
MEMBER = build_word_set(
    "user member membership account household hshd subscriber guest person contact visitor family "
    "loyalty supporter student usuario mitglied mitglieds 会员 用户 会員"
)
EMAIL = build_word_set("email mail correo courriel 邮箱 メール")
PHONE = build_word_set("phone telephone telefon telefono telefone mobile tel 手机")
NAME = build_word_set("name fullname nome nombre nom naam имя фио 名 姓名 氏名")
CARD = build_word_set("card")
BUYER_QUALIFIER = build_word_set("billing bill to full e address electronico primary")

ORDER = build_word_set(
    "order bestell bestellung auftrag auftrags pedido commande ordine sipariş заказ заказа "
    "订单 注文 주문"
)
RECEIPT = build_word_set(
    "invoice receipt basket ticket bill booking cart checkout rechnung rechnungs beleg bon factura "
    "fatura facture fattura factuur чек чека"
)
PAYMENT = build_word_set(
    "transaction txn trans trx payment purchase sale sales charge donation venda venta compra "
    "zahlung zahlungs kauf pago pagamento paiement 交易 付款 支付"
)
SALE_QUALIFIER = ORDER | RECEIPT | PAYMENT
LINE = build_word_set("line lineitem lines position pos")
PRODUCT = build_word_set(
    "product products produto produkt produit producto prodotto item article artikel articulo sku "
    "stock stockcode upc ean asin variant description товар 商品 产品"
)

AMOUNT = build_word_set(
    "amount amt total totals value revenue sales sale spend spent paid sum subtotal gross net "
    "charge charged collected billed turnover gmv payment donation betrag umsatz summe gesamt "
    "brutto netto wert importe monto valor montant importo totale totaal bedrag kwota belopp tutar "
    "zwischensumme ventas vendas сумма итого стоимость 金额 金額 금액 合计 合計 总价 实付"
)
PRICE = build_word_set("price preis precio preço prix prezzo prijs cena fiyat цена 单价 単価 价格")
# What the shop paid for the goods, or what the customer did.
COST = build_word_set("cost rate")
UNIT = build_word_set("unit each per einzel stück unitario unitaire 单价 単価")
GRAND_TOTAL = build_word_set("grand final 实付 实际")
PARTIAL_AMOUNT = (
    build_word_set("subtotal sub zwischensumme original list regular retail") | LINE | PRODUCT
)
CONVERTED = build_word_set("converted base settlement settled home reporting")
CURRENCY_CODES = build_word_set(
    "usd eur gbp chf jpy cny rmb inr brl cad aud nzd rub pln sek nok dkk mxn zar czk huf ron try "
    "krw sgd hkd twd thb idr myr php vnd aed sar ils ngn kes egp pkr bdt ars clp cop pen uah bgn"
)
MONEY_QUALIFIER = (
    build_word_set(
        "dollar dollars euro euros cents pence extended ext selling sold actual ttc ht 总"
    )
    | CURRENCY_CODES
    | SALE_QUALIFIER
    | GRAND_TOTAL
    | PARTIAL_AMOUNT
    | CONVERTED
)
QUANTITY = build_word_set(
    "quantity quantities qty qnty qte units items pcs pieces menge anzahl stk stückzahl cantidad "
    "unidades quantidade qtd qtde quantité quantità aantal antal ilość adet количество 数量 수량"
)
QUANTITY_QUALIFIER = (
    build_word_set("ordered sold purchased bought total number no num")
    | SALE_QUALIFIER
    | PARTIAL_AMOUNT
)
REFUND = build_word_set(
    "refund refunds refunded erstattung erstattet erstattungs reembolso remboursement "
    "退款 返金 возврат"
)
RETURN = build_word_set("return returns returned retoure")
DISCOUNT = build_word_set(
    "discount discounts disc rabatt descuento desconto remise sconto скидка 优惠 折扣"
)
PERCENT = build_word_set("pct percent percentage perc")
_TAX = build_word_set("tax taxes vat gst mwst ust iva tva btw ндс 税")
_SHIPPING = build_word_set(
    "shipping freight frete delivery postage versand versandkosten 运费 邮费"
)
# A number with one of these words is not what the customer paid.
OTHER_METRIC = (
    build_word_set(
        "fee fees profit margin cogs balance outstanding duties tip coupon disputed weight points "
        "commission lifetime ltv clv average avg mean median cumulative ytd previous prior limit "
        "budget target income salary score rating rank count age days weeks months years week "
        "month year day hour window rep visits orders purchases frequency recency tenure"
    )
    | _TAX
    | _SHIPPING
    | DISCOUNT
    | PERCENT
)
CURRENCY = build_word_set("currency ccy curr währung moneda moeda devise valuta валюта 币种 货币")

DATE = build_word_set(
    "date datetime dt time timestamp ts day when datum fecha data дата created placed ordered "
    "purchased sold creation 日期 时间 日付 日時 日 날짜"
)
TIME = build_word_set("time uhrzeit zeit hora heure время")
POST_SALE_EVENT = (
    build_word_set(
        "ship shipped shipping shipment deliver delivered delivery due end fulfilled fulfillment "
        "cancel cancelled canceled expiry expires expiration dispute available approved completed "
        "payout deposit liefer entrega 发货"
    )
    | REFUND
    | RETURN
)
CUSTOMER_EVENT = (
    build_word_set(
        "birth birthday birthdate dob signup sign registration registered joined join since first "
        "last enrolled enrollment enrolment opened updated modified consent unsubscribed opt opted"
    )
    | CUSTOMER
    | MEMBER
)

STATUS = build_word_set(
    "status state estado statut stato situação état statüsü durum durumu 状況 статус 状态 "
    "状態 ステータス 상태"
)
ROW_TYPE = build_word_set("type typ tipo kind art movement direction тип 类型")
ORDER_QUALIFIER = (
    build_word_set("financial current final event record entry document documento doc row")
    | SALE_QUALIFIER
    | LINE
)
FULFILLMENT = build_word_set("fulfillment fulfilment shipment courier item liefer") | _SHIPPING
CANCELLATION = build_word_set("cancel cancelled canceled cancellation void voided storniert storno")
FLAG = build_word_set("flag flg ind was")
# A yes or no under one of these may decide whether the row is a sale.
SALE_FLAG = build_word_set(
    "paid unpaid test deleted fraud success successful failed captured livemode sandbox"
)
SELLER = build_word_set(
    "store shop branch filiale seller vendor vendedor merchant cashier employee staff rep agent "
    "till terminal register location warehouse supplier loja tienda магазин 店铺 门店 卖家"
)
DEMOGRAPHIC = build_word_set(
    "country city state province region zip postcode postal company gender sex age birth birthday "
    "birthdate segment tier language land pais ville ciudad"
)
# A status or a type of one of these says nothing of whether the order was paid.
OTHER_SUBJECT = (
    build_word_set(
        "marital subscription plan address payout dispute funding method tender employment"
    )
    | (PRODUCT - FULFILLMENT)
    | (DEMOGRAPHIC - STATUS)
    | CUSTOMER
    | MEMBER
    | CARD
    | EMAIL
    | SELLER
    | _TAX
    | DISCOUNT
)
_DETAIL = build_word_set(
    "note notes comment message channel category source tags group ip campaign"
)

_KNOWN_WORDS = frozenset().union(
    *(
        STOP_WORDS,
        ID,
        PHONE,
        NAME,
        BUYER_QUALIFIER,
        AMOUNT,
        PRICE,
        COST,
        UNIT,
        MONEY_QUALIFIER,
        QUANTITY,
    ),
    *(
        QUANTITY_QUALIFIER,
        OTHER_METRIC,
        CURRENCY,
        DATE,
        TIME,
        POST_SALE_EVENT,
        CUSTOMER_EVENT,
        STATUS,
        ROW_TYPE,
    ),
    *(ORDER_QUALIFIER, FULFILLMENT, CANCELLATION, FLAG, SALE_FLAG, OTHER_SUBJECT, _DETAIL),
)
_ADJUSTMENT_WORD_PATTERN = "|".join(sorted(_TAX | _SHIPPING | DISCOUNT))
_ADJUSTMENT_LIST_PATTERN = rf"(?: (?:and |sales )?(?:{_ADJUSTMENT_WORD_PATTERN}))+\b"
_INCLUSIVE_PATTERN = re.compile(
    rf"\b(?:incl|inc|inkl|including|included|with|plus|after){_ADJUSTMENT_LIST_PATTERN}"
)
_EXCLUSIVE_PATTERN = re.compile(
    rf"\b(?:excl|ex|exkl|excluding|without|before|pre){_ADJUSTMENT_LIST_PATTERN}"
)


@dataclass(frozen=True)
class ParsedHeader:
    words: frozenset[str]

    def has_any(self, *kinds: Keywords) -> bool:
        """Whether any of its words is of one of these kinds."""
        return any(self.words & kind for kind in kinds)

    @property
    def has_unknown_word(self) -> bool:
        return not self.words <= _KNOWN_WORDS

    def has_only(self, *kinds: Keywords) -> bool:
        """Whether it has a word of the first kind, and none that is of no kind given."""
        return self.has_any(kinds[0]) and not self.words.difference(*kinds)

    @property
    def is_unknown(self) -> bool:
        """Whether it says nothing of what the column is about."""
        return not self.words & (_KNOWN_WORDS - ID)


@lru_cache(4_096)
def parse_header(name: str) -> ParsedHeader:
    """The words of a column's name.

    >>> sorted(parse_header("userid").words), sorted(parse_header("Total (incl. tax)").words)
    (['id', 'user'], ['grand', 'total'])
    """
    text = " ".join(split_compound_words(name.replace("%", " pct "), _KNOWN_WORDS))
    text = _EXCLUSIVE_PATTERN.sub("sub", _INCLUSIVE_PATTERN.sub("grand", text))
    return ParsedHeader(frozenset(text.split()) - STOP_WORDS)
