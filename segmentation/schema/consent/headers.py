"""Classification of column headers by what they imply about consent.

A header counts as an opt-in or an opt-out only if all of its words are recognised. One unknown word
can invert the meaning, as "lapsed" does in "consent_lapsed", so such a header leads to a question.
"""

import re
from enum import Enum, auto

from segmentation.parsing.headers import build_word_set, split_compound_words, tokenize_header

_OPT_OUT_WORDS = build_word_set(
    "optout unsubscribe unsubscribed unsubscription unsub unsubbed dnc dne dnm suppress suppressed "
    "suppression suppressions blacklist blacklisted blocklist blocklisted uncontactable deceased "
    "abgemeldet abmeldung werbesperre werbewiderspruch désabonné désinscrit désinscription "
    "afgemeld descadastrado отписка отписан отписался 退订 配信停止 수신거부"
)
_OPT_IN_WORDS = build_word_set(
    "optin consent consents consented contactable marketable mailable emailable einwilligung "
    "werbeeinwilligung consentement consentimiento consentimento consenso toestemming samtykke "
    "samtycke suostumus zgoda souhlas согласие"
)
# These imply an opt-in on their own, but can also name the channel, as in "newsletter_opt_out".
_NEWSLETTER_WORDS = build_word_set(
    "newsletter newsletters nieuwsbrief nyhetsbrev infolettre boletín рассылка"
)
_PERMISSION_WORDS = build_word_set(
    "accepts accept allow allows allowed ok okay can may wants receive receives agree agrees "
    "agreed subscribed subscribe subscriber subscription permission permitted given granted "
    "erlaubt acepta aceita accepte"
)
_MARKETING_WORDS = build_word_set(
    "marketing mailing mailings mailshot promotions promotional offers advertising ads solicit "
    "communication communications comms werbung publicidad publicité publicidade"
)
_EMAIL_WORDS = build_word_set("email emails emailed mail mails correo courriel")
_NON_EMAIL_CHANNEL_WORDS = build_word_set(
    "sms text texts call calls phone post postal fax whatsapp push"
)
_CHANNEL_WORDS = (
    _EMAIL_WORDS
    | _NON_EMAIL_CHANNEL_WORDS
    | build_word_set("contact contacted kontakt contacto contato promo")
)
_NEGATION_WORDS = build_word_set(
    "no not non never dont stop withdrawn withdrew withdrawal revoked refused refuses declined "
    "denied objected blocked exclude excluded kein keine nicht widerrufen"
)
_NEUTRAL_WORDS = build_word_set(
    "is has have flag flg ind indicator yn status state at on date time timestamp to be do for of "
    "from all by via the e customer user buyer member person global gdpr double list send hs"
)
_RECOGNIZED_WORDS = (
    _OPT_OUT_WORDS
    | _OPT_IN_WORDS
    | _NEWSLETTER_WORDS
    | _PERMISSION_WORDS
    | _MARKETING_WORDS
    | _CHANNEL_WORDS
    | _NEGATION_WORDS
    | _NEUTRAL_WORDS
)
_OPT_PHRASE_WORDS = build_word_set("opt opted in out")

# A match anywhere in a header is enough to ask the user.
_CONSENT_STEM_PATTERN = re.compile(
    "unsub|opt(ed)?out|consent|donot(?!es)|suppress|blacklist|einwillig|widerspr|abmeld"
)
# Marketing terms in languages that inflect them or form compounds with them.
_TOPIC_STEM_PATTERN = re.compile(
    "reklam|reclam(?!a)|markkin|markeds|marknads|prospect(ion|ing)|comunicac|comunicaz|lettredinfo"
    "|^stoppub|keepintouch|keepme|hearfrom|рассыл|реклам|メルマガ|配信|送付|수신|营销|订阅|訂閱"
)
# A boolean column whose header has one of these words is not about consent.
_UNRELATED_WORDS = build_word_set(
    "active inactive churn churned exited attrition retained lapsed new returning repeat first "
    "member membership loyalty loyal vip premium gold tier plan trial guest registered account "
    "business company corporate wholesale retail staff employee student senior retired partner "
    "married single gender sex male female men mens women womens kid kids child children teen "
    "dependents family pet pets home homeowner owner owns house housing car loan mortgage credit "
    "card default debt insurance smoker graduated employed urban rural local foreign near tax vat "
    "exempt verified valid confirmed service services phone mobile internet online app web device "
    "streaming tech support backup security paperless billing auto autopay paid payment gift "
    "discount coupon promo referral referred friends complain complaint complained response "
    "responded responder converted conversion purchased purchase bought buyer order orders visit "
    "visited opened clicked redeemed returned refund refunded fraud test control treatment holdout "
    "target label outcome cmp campaign value spender lines contract delivery shipping express"
)
_TOPIC_WORDS = _MARKETING_WORDS | _NEWSLETTER_WORDS
_TOPIC_WORDS |= build_word_set(
    "gdpr dsgvo rgpd lgpd ccpa casl privacy datenschutz permission permissions subscribed opt "
    "opted ofertas offres angebote bounce bounced bounces spam blocked banned robinson tps "
    "mps erasure forgotten"
)
_WEAK_HINT_WORDS = _CHANNEL_WORDS - build_word_set("phone promo post postal text")
_WEAK_HINT_WORDS |= build_word_set(
    "subscription subscriber preference preferences pref prefs reachable"
)
# These mark an attribute or a metric, such as "consent_source", and not the consent itself.
_DETAIL_WORDS = build_word_set(
    "source method ip url link token version form id channel campaign campaigns segment spend cost "
    "region address street city zip code country verified valid opened opens open clicked clicks "
    "sent received rate score count num number frequency language name receipt plan tier"
)
_NOTES_WORDS = build_word_set(
    "note notes comment comments remark remarks memo message tags attributes preferences prefs "
    "settings bemerkung bemerkungen notiz notizen kommentar anmerkung remarque commentaire notas "
    "observaciones observações comentario opmerking opmerkingen комментарий 备注 備考"
)
# These suggest an opt-out, but are too ambiguous to classify a header.
_OPT_OUT_HINT_WORDS = build_word_set("robinson baja opposition geen отказ")
_CONTACT_WORDS = build_word_set("contact contacted")
# A longer header may be a form's question, which can ask about anything.
_MAX_UNRELATED_HEADER_WORDS = 4


class ConsentHeaderKind(Enum):
    """What a header implies about consent."""

    # A yes allows contact.
    OPT_IN = auto()
    # A yes forbids contact.
    OPT_OUT = auto()
    # About consent, but the meaning of a yes is unclear.
    AMBIGUOUS = auto()
    # About marketing or privacy. The user is asked if the column has few values, or dates.
    TOPIC = auto()
    # Names a contact channel. The user is asked if the column has a yes or a no.
    CHANNEL = auto()
    UNRELATED = auto()


def _tokenize_consent_header(header: str) -> list[str]:
    """Split `header` into words, merging phrases such as "opted out" into one word."""
    text = " ".join(split_compound_words(header, _RECOGNIZED_WORDS | _OPT_PHRASE_WORDS))
    text = re.sub(r"\bopt(?:ed)? (in|out)\b", r"opt\1", text).replace("don t", "dont")
    # In "contact no" and "no of calls", "no" abbreviates "number".
    return re.sub(r"(?<=\w) no$|\bno of\b", " number", text).split()


def classify_consent_header(header: str) -> ConsentHeaderKind:
    """Return what `header` implies about consent.

    >>> headers = "OK to e-mail", "consent_withdrawn", "consent_lapsed", "age"
    >>> [classify_consent_header(header).name for header in headers]
    ['OPT_IN', 'OPT_OUT', 'AMBIGUOUS', 'UNRELATED']
    """
    words = _tokenize_consent_header(header)
    word_set = set(words)
    if word_set <= _RECOGNIZED_WORDS and (kind := _classify_recognized_words(words)):
        return kind
    if word_set & _DETAIL_WORDS and not word_set & (_OPT_OUT_WORDS | _NEGATION_WORDS):
        return ConsentHeaderKind.UNRELATED
    joined_words = "".join(tokenize_header(header))
    if word_set & (_OPT_OUT_WORDS | _OPT_IN_WORDS) or _CONSENT_STEM_PATTERN.search(joined_words):
        return ConsentHeaderKind.AMBIGUOUS
    if word_set & _TOPIC_WORDS or _TOPIC_STEM_PATTERN.search(joined_words):
        return ConsentHeaderKind.TOPIC
    return ConsentHeaderKind.CHANNEL if word_set & _WEAK_HINT_WORDS else ConsentHeaderKind.UNRELATED


def _classify_recognized_words(words: list[str]) -> ConsentHeaderKind | None:
    """Classify a header whose `words` are all recognised, or return None if they imply nothing."""
    word_set = set(words)
    negation_count = sum(word in _NEGATION_WORDS for word in words)
    has_channel = bool(word_set & (_CHANNEL_WORDS | _MARKETING_WORDS))
    if word_set & _OPT_OUT_WORDS:
        if negation_count or word_set & (_OPT_IN_WORDS | _PERMISSION_WORDS):
            return ConsentHeaderKind.AMBIGUOUS
        return ConsentHeaderKind.OPT_OUT
    has_opt_in_word = bool(word_set & (_OPT_IN_WORDS | _NEWSLETTER_WORDS))
    has_permission = has_opt_in_word or (has_channel and bool(word_set & _PERMISSION_WORDS))
    if negation_count > 1:
        return ConsentHeaderKind.AMBIGUOUS
    if negation_count:
        return ConsentHeaderKind.OPT_OUT if has_permission or has_channel else None
    return ConsentHeaderKind.OPT_IN if has_permission else None


def is_non_email_channel(header: str) -> bool:
    """Return whether `header` names a channel such as SMS, phone or post, and not e-mail."""
    words = set(_tokenize_consent_header(header))
    return bool(words & _NON_EMAIL_CHANNEL_WORDS) and not words & _EMAIL_WORDS


def is_unrelated_header(header: str) -> bool:
    """Return whether `header` names a known subject other than consent.

    >>> is_unrelated_header("is_vip"), is_unrelated_header("İYS Durumu")
    (True, False)
    """
    words = split_compound_words(header, _UNRELATED_WORDS)
    return len(words) <= _MAX_UNRELATED_HEADER_WORDS and not _UNRELATED_WORDS.isdisjoint(words)


def is_notes_header(header: str) -> bool:
    """Return whether `header` names a column of free-text notes."""
    return not _NOTES_WORDS.isdisjoint(split_compound_words(header, _NOTES_WORDS))


def is_likely_opt_out_header(header: str) -> bool:
    """Return whether a yes under an ambiguous `header` is more likely an opt-out than an opt-in."""
    words = set(_tokenize_consent_header(header))
    return bool(words & (_OPT_OUT_WORDS | _NEGATION_WORDS | _OPT_OUT_HINT_WORDS))


def is_channel_header(header: str) -> bool:
    """Return whether the value "none" or "never" under `header` could be an opt-out."""
    words = set(_tokenize_consent_header(header))
    return bool(words & (_EMAIL_WORDS | _TOPIC_WORDS | _CONTACT_WORDS))
