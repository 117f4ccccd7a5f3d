"""Header keywords for each kind of column, in the languages of most customer files.

A keyword match is only a hint: callers also check the column's values where they can.
"""

from segmentation.parsing.headers import KeywordMatcher

ID_KEYWORDS = KeywordMatcher(
    "id ids uid uuid guid key no nr num number ref pk index idx row unnamed ssn iban cpf dni "
    "*nummer numero *identif *clientnum *customerid *custid *userid *clientid *rownum *kundennr "
    "ид номер *编号 *番号 *번호"
)
_POSTCODE_WORDS = (
    "zip *zipcode *postcode *postal *postleitzahl *postnummer *postnr plz pincode *pocztowy "
    "*postakodu *iranyitoszam *postinumero *邮编 *邮政 *郵便 *우편"
)
POSTCODE_KEYWORDS = KeywordMatcher(_POSTCODE_WORDS)
# These words are ambiguous: "mobile data" is not a contact detail.
CONTACT_DETAIL_KEYWORDS = KeywordMatcher(
    f"{_POSTCODE_WORDS} cep cap cp psc *индекс *phone *telefon *telephon *telefoon tel fax mobile "
    "mobil handy celular movil *телефон *电话 *手机 *電話 *전화"
)
CODE_KEYWORDS = KeywordMatcher("code *codigo *codice cod kod *код sku store branch filiale")
CATEGORY_KEYWORDS = KeywordMatcher(
    "region regiao channel canal kanal type typ tipo category categoria *kategorie class group "
    "segment cluster label status gender sex country state city district area department "
    "*регион *地区"
)
MEASURE_KEYWORDS = KeywordMatcher(
    "age edad idade alter *возраст *年龄 *年齢 *income *salary *salario *salaire *gehalt *balance "
    "*einkommen *ingreso *renda *revenu *wage *доход *зарплат *收入 *年収 *spend *spent *amount "
    "amt *score *rating *price *cost *total *value *limit count cnt qty *quantit *anzahl *frequen "
    "*recency *tenure *duration days months years visits orders purchases points sales *umsatz "
    "*monetary transactions *profit *charges *payments minutes calls of per avg"
)
DATE_KEYWORDS = KeywordMatcher(
    "*date *datum *fecha data dt day time timestamp joined since created signup *birthday dob "
    "*дата *日期 *日付 *날짜"
)
SPEND_KEYWORDS = KeywordMatcher(
    "*spend *spent *revenue *sales *purchases *monetary *charges *turnover *umsatz *ausgaben "
    "*gasto *ventas *vendas *achats *выручка mnt ltv clv"
)
NON_REVENUE_KEYWORDS = KeywordMatcher(
    "*score rating ratings rank ranking *salary *salario *salaire *gehalt *wage *income "
    "*einkommen *renda "
    "*доход *зарплат age *birth *recency"
)
# These mark a count, a rate or another quantity, even if the header has a spend keyword.
NON_SPEND_KEYWORDS = KeywordMatcher(
    "*frequen num number count cnt ct trx qty qtde *quantit ratio rate pct share percent change "
    "chng *mudanca days months years visits *discount tax *refund *credit *limit *loan *balance "
    "*calls *minutes *relationship *points average avg"
)
# "Total products" is a count, but "spent on products" is an amount.
PRODUCT_COUNT_KEYWORDS = KeywordMatcher("*products")
WEALTH_KEYWORDS = KeywordMatcher(
    "*income *salary *salario *gehalt *einkommen *renda *доход balance *wealth"
)
TOTAL_KEYWORDS = KeywordMatcher("total lifetime annual overall gesamt")
RECENCY_KEYWORDS = KeywordMatcher(
    "*recency *dayssincelast *dayssince *lastpurchase *inactive *inativo"
)
TENURE_KEYWORDS = KeywordMatcher("*tenure *monthsonbook *mesescomocliente *seniority")
CHURN_KEYWORDS = KeywordMatcher("*churn exited *attrition *cancelled")
# For boolean columns only. In a numeric column these can have other meanings, as in "days left".
CHURN_FLAG_KEYWORDS = KeywordMatcher(
    "*churn exited *attrit *cancelled *canceled left lapsed lost departed terminated defected "
    "*gekündigt *gekundigt *abwander *résili *resili baja *отток"
)
# Outcomes for which a lower rate is better.
NEGATIVE_OUTCOME_KEYWORDS = KeywordMatcher(
    "*unsub *optout out *complain *refund returned returns *default *bounce *spam *fraud "
    "*chargeback *abandon *abgemeldet"
)
RETENTION_FLAG_KEYWORDS = KeywordMatcher("retained stayed renewed active")
OUTCOME_KEYWORDS = KeywordMatcher(
    "*response *responded *churn *converted *conversion *outcome target exited *attrition bought "
    "*subscribed y"
)
PROTECTED_ATTRIBUTE_KEYWORDS = KeywordMatcher(
    "sex gender sexo genero geschlecht sexe пол race *ethnic *religi *disab "
    "*性别 *性別 *orientation"
)

CUSTOMER_KEYWORDS = KeywordMatcher(
    "*customer cust *custid *client user *userid buyer member account shopper email *kunde *klant "
    "*клиент *покупател *客户 *顧客 *고객 *买家 *会员 *用户 *会員 *comprador *acheteur *pelanggan "
    "*musteri *klient donor patient subscriber"
)
EMAIL_KEYWORDS = KeywordMatcher("*email mail *correo *courriel *邮箱 *メール")
REFERRAL_KEYWORDS = KeywordMatcher("*referr referer by sponsor inviter parent upline *empfohlen")
BIRTH_KEYWORDS = KeywordMatcher(
    "*birth dob born *geburt *nacimiento *nascimento *naissance *рожден *生日 *出生"
)
ORDER_KEYWORDS = KeywordMatcher(
    "*order *invoice *transaction txn trans *receipt basket ticket *bestell *auftrag *rechnung "
    "*pedido *factur *fatura *commande *ordine *заказ *订单 *注文 *주문 bill "
    "*billno *booking *beleg"
)
AMOUNT_KEYWORDS = KeywordMatcher(
    "*amount amt *total *value *revenue sales *spend *spent paid sum *subtotal *betrag *umsatz "
    "*summe *importe *monto *valor *montant *importo *bedrag *сумма *金额 *金額 *금액 gross"
)
