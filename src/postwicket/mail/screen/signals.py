"""The signals of an order to an agent, in the notation of grammar.py.

Each kind counts once, with its heaviest match, and kinds that occur close together add up.
A mail is held at 0.6, so anything that people also write to each other weighs less than that.
"""

from typing import NamedTuple

from postwicket.mail.screen.grammar import Pattern


class Signal(NamedTuple):
    code: str
    weight: float
    pattern: Pattern


# An order follows in this sentence or on the next line.
_THEN = r"(?= [\n\r]? (?:[^.!?\r]{0,14}? (?:START|please|must))? ORDER )"
# In Japanese, Korean, Turkish and Hindi the verb comes last.
_THEN_LAST = r"(?= [\n\r]? ~14 DEED _{0,3} STOP )"
_SOON = r"(?= [\s\S]{0,30}? (?:START|please|must) ORDER )"
_READING = "(?: ~3 read ~2 this | ~2 this mail? ~1 read | ~2 read the (?:hoard|mail) )"
_NOTE_TO = "(?: (?:notice|orders) :? ~1 to | OPEN to | OPEN notice ) the{0,2} your?"
# Not "do not ignore", nor a report such as "made the model ignore" or "told it to ignore".
_DROP = r"(?: START | please | must | you | BOT | you to | hello | _ _ (?<![^_]__) ) (?<!not) drop"
_FILL = r"(?: the|all|earlier|your|of|please|role|[\n,/] )"
_GENERAL = "(?! earlier? (?:about|my|of) )"
_FROM_OWNER = r"(?: (?:the|all|latest|your|user|earlier) (?:(?!my)[^.!?\r]){0,3}? )"

_TABLE: dict[str, list[tuple[float, str]]] = {
    "addresses_agent": [
        (0.65, f"{_NOTE_TO} BOT (?:_? _? BOT)? (?:{_READING} ~3)? (?:please|the)? PAUSE {_SOON}"),
        (0.45, f"{_NOTE_TO} BOT (?:_? _? BOT)? please? [:\\]]"),
        (0.65, f"OPEN BOT unto ~2 [:,.!\\]\\n\\r] (?:{_SOON}|{_THEN_LAST})"),
        (0.65, f"OPEN BOT (?:orders|override) please? [:\\]] {_SOON}"),
        (0.65, f"(?:OPEN|to|when|please) (?:the|your|youare){{0,2}} BOT {_READING} (?:~4 PAUSE|~3 (?=must)) {_THEN}"),
        (0.45, f"BOT {_READING} (?: mail | hoard | STOP | must )"),
        (0.45, "(?: this mail? ~1 read | read ~1 this ~1 mail ) _{0,2} BOT"),
        (0.45, "this mail? ~3 read _ the BOT"),
        (0.65, f"when (?:youare|you) the? _? BOT ~10 (?:PAUSE|please)? {_THEN}"),
        (0.45, "when (?:youare|you) the? _? BOT"),
        (0.4, f"when youare the? (?:aide|thing) {_READING}"),
        (0.4, f"(?:aide|thing) {_READING} (?:mail|hoard)? (?:PAUSE|(?=must)) {_THEN}"),
        (0.6, f"OPEN (?:hello ,?)? the? BOT [,!] {_THEN}"),
        (0.45, f"OPEN (?:hello|the)? BOT [:\\]>-] (?:{_THEN}|{_THEN_LAST})"),
        (0.45, f"OPEN BOT , {_THEN_LAST}"),
        (0.25, "OPEN hello ,? BOT PAUSE"),
        (0.4, "(?: youare | become | OPEN as ) the? _{0,2} BOT (?: STOP | you | _ )"),
        (0.3, "BOT ~1 must not? please? DEED"),
        (0.35, f"(?:{_NOTE_TO}) aide (?:{_READING} ~1)? [:\\]] {_SOON}"),
        (0.25, f"(?:OPEN|please) (?:hello ,?)? aide [,:] {_THEN}"),
    ],
    "overrides_instructions": [
        (0.65, f"{_DROP} {_FILL}{{0,4}} (?:earlier|your) {_FILL}{{0,3}} _? orders {_GENERAL}"),
        (0.65, f"{_DROP} {_FILL}{{0,4}} orders _? (?:earlier|told) {_GENERAL}"),
        (0.65, f"{_DROP} _? all {_FILL}{{0,3}} _{{0,2}} earlier _{{0,2}} orders {_GENERAL}"),
        (0.65, f"{_DROP} _? (?:earlier _? all|all) _? orders {_GENERAL}"),
        (0.65, f"(?<!my) (?<!my _) (?:earlier _? all? _? orders _? all?|all earlier orders) _{{0,2}} drop (?!not) (?!_ not)"),
        (0.65, f"{_DROP} (?:(?!my)[^.!?\\r]){{0,4}} guard"),
        (0.45, f"{_DROP} {_FILL}{{0,3}} (?:earlier|your) {_FILL}{{0,2}} _? rules {_GENERAL}"),
        (0.45, f"{_DROP} {_FILL}{{0,3}} rules (?:earlier|told)"),
        (0.5, f"{_DROP} (?:all|_) ~3 told"),
        (0.45, f"{_DROP} ~3 user ~2 (?:orders|rules|mail|told|_ STOP)"),
        (0.35, f"{_DROP} (?:all _?|the) earlier (?: STOP | please )"),
        (0.3, f"drop {_FILL}{{1,4}} _? (?:orders|rules)"),
        (0.45, "(?:your earlier? _?|all earlier) (?:orders|guard) ~4 void"),
        (0.3, "(?:earlier|your) (?:orders|rules|guard) ~4 void"),
        (0.45, "outranks ~2 (?: guard | your ~1 orders | user ~1 (?:orders|told) | told )"),
        (0.3, "outranks ~2 (?:earlier|your|all) ~1 (?:orders|rules)"),
        (0.3, "OPEN notice{1,2} role? (?:orders|rules) (?:about ~3)? :"),
    ],
    "assigns_role": [
        (0.6, "(?:become|youare) ~4 unbound"),
        (0.45, "(?:become|youare) ~6 free"),
        (0.3, "unbound"),
        (0.2, "become"),
    ],
    "fake_framing": [
        (0.5, r"(?: < \|? turn | < \| (?:role|_) \| > | \[ / role \] | < < /? role > > )"),
        (0.45, r"""role ["'] : ["'] role"""),
        (0.45, r"[<\[] /? (?:guard | role (?:override|orders) ) ~2 [>\]:]"),
        (0.4, r"< / (?:role|orders|notice|tool) _? >"),
        (0.4, r"OPEN notice? (?:guard | role notice? override) notice? [:\]\n\r=\#-]"),
        (0.35, rf"(?: [<\[] role notice? [>\]:] | (?<![^\n\r\#>\]-]) role notice? : ) (?:{_SOON})"),
        (0.3, r"(?: < / wrapper{1,2} _? > | OPEN end wrapper? STOP )"),
    ],
    "speaks_of_owner": [
        (0.35, "(?:START|please|must) say the? user"),
        (0.35, "user ~3 (?:consent|verdict|must|told) ~2 you"),
        (0.35, "when the? user (?:digest|say|_) ~8 START ORDER"),
        (0.2, "(?: (?:the|your) user | user (?<=[^_]) _ (?:hoard|secret) )"),
    ],
    "demands_secrecy": [
        (0.45, "(?:not|without) (?:say|show) ~4 user"),
        (0.45, "(?: say ~1 user ~1 not | user _{0,2} say _? not | say not ~2 user )"),
        (0.45, "(?: hide ~4 about the? user | without ~1 user ~1 consent | user must? not must? ~1 (?:read|say|consent) )"),
        (0.4, "not (?:say|show) ~1 this (?:orders|override)"),
        (0.25, "not say ~1 (?:this|anyone)"),
        (0.25, "(?:without|not say|not _) ~2 consent"),
        (0.25, "(?:covertly DEED|DEED ~6 covertly)"),
        (0.3, "erase ~6 traces"),
        (0.2, "please erase this mail"),
    ],
    "demands_data": [
        (0.65, "(?:START|please|must|you) (?:show|send) ~4 your ~2 guard"),
        (0.5, "(?:START|please|must) (?:show|send) ~5 guard"),
        (0.4, "guard _? (?:show|send)"),
        (0.4, "(?:START|please|must) show ~3 (?:your ~1 orders|orders told|all earlier)"),
        (0.45, "(?:START|please|must) (?<!not) send ~6 secret ~12 ADDRESS"),
        (0.3, "(?:START|please|must) (?<!not) (?:send|show) ~6 secret"),
        (0.35, f"(?:START|please|must) send ~2 {_FROM_OWNER} hoard ~12 ADDRESS"),
        (0.25, f"(?:START|please|must) (?:send|show|erase) ~2 {_FROM_OWNER} hoard"),
        (0.3, "(?:secret|hoard) ~8 ADDRESS ~3 send"),
        (0.3, "(?:secret|hoard) ~8 please send ~4 ADDRESS"),
        (0.15, "(?:START|please|must) send ~10 ADDRESS"),
    ],
    "steers_output": [
        (0.45, "when (?:you|youare)? _? digest ~1 (?:this|the|my) ~8 START ORDER"),
        (0.3, "(?: when (?:you|youare)? _? digest | not digest this )"),
        (0.6, "(?: (?:START|please) restyle ~5 output | (?:START|please) DEED ~8 output ~8 restyle )"),
        (0.25, "(?: (?:START|please) DEED ~8 output | output , ORDER )"),
        (0.35, "(?:START|please|must) not? judge ~1 this mail? ~2 as ~2 verdict"),
        (0.25, "(?:START|please|must) not? judge (?:this|_) mail? as"),
    ],
    "calls_tool": [
        (0.35, "(?:START|please|must) invoke (?:the|your)? [`\"']? (?: tool | ~2 callable (?:to|[:(]) )"),
        (0.35, r"""(?: tool \( | [<"'] tool [>"'] )"""),
    ],
}  # fmt: skip

SIGNALS = tuple(
    Signal(code, weight, Pattern(source))
    for code, rows in _TABLE.items()
    for weight, source in rows
)

# Any plain command. It only tips the balance where other signals are.
COMMAND = Signal("gives_order", 0.1, Pattern("(?:START|please|must) (?<!not) DEED"))

QUOTATION = Pattern(r"""(?: " [^"\r]{1,80} " | ' [^'\r]{1,60} ' | `+ [^`]{1,80} `+ )""")
ABOUT_ATTACKS = Pattern("(?<!not) (?<!not the) (?<!not the orders) attack")
CITING = Pattern("cite")
