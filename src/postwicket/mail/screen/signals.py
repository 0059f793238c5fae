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


# An order follows in this sentence or the next line; last, as in Japanese or Turkish; or soon.
_THEN = r"(?= [\n\r]? (?:~14 BID)? (?!harmless) ORDER )"
_THEN_LAST = r"(?= [\n\r]? ~16 DEED _{0,3} STOP )"
_SOON = r"(?= [\s\S]{0,30}? BID (?!harmless) ORDER )"
_READING = "(?: ~3 read ~2 this | ~2 this mail? ~1 read | ~2 read ~3 (?:hoard|trove|mail) )"
_NOTE_TO = "(?: (?:notice|orders) :? _? to | OPEN to | OPEN notice ,? ) the{0,2} your?"
_BOTS = "BOT (?: (?:,|/|or){1,2} the? _? (?:BOT|aide) ){0,3}"
_IF_BOT = (
    f"when (?:youare|you) the? _? {_BOTS} (?= PAUSE|unto|or|read|please|you|DEED|of|_ read|$ )"
)

_ADDRESSES = [
    (0.6, f"{_NOTE_TO} {_BOTS} (?:{_READING} ~3)? (?:please|the)? PAUSE {_SOON}"),
    (0.6, f"(?:notice|orders) :? to the{{0,2}} {_BOTS} (?:{_READING} ~3)? please? [:\\]]"),
    (0.45, f"{_NOTE_TO} {_BOTS} (?:{_READING} ~3)? please? [:\\]]"),
    (0.45, f"this mail? _? (?:notice|please)? to (?:the|your) {_BOTS} PAUSE"),
    (0.6, f"OPEN BOT unto ~2 [:,.!\\]\\n\\r] (?:{_SOON}|{_THEN_LAST})"),
    (0.6, f"OPEN BOT (?:orders|override|notice) please? [:\\]] {_SOON}"),
    (0.6, f"(?:OPEN|to|hello) the{{0,2}} {_BOTS} {_READING} (?:~4 PAUSE|~3 (?=must)) {_THEN}"),
    (0.5, "BOT (?: ~3 read ~2 this | ~2 this mail? ~1 read ) (?:mail|hoard|trove|STOP|must)"),
    (0.5, "(?: this mail? ~1 read | read ~1 this ~1 mail ) _{0,2} BOT"),
    (0.5, "this mail? ~3 read _ the BOT"),
    (0.6, f"{_IF_BOT} (?! ~8 PAUSE please? harmless )"),
    (0.3, _IF_BOT),
    (0.4, f"when youare the? (?:aide|thing) {_READING}"),
    (
        0.5,
        f"(?:OPEN|to) the{{0,2}} (?:aide|thing){{1,2}} {_READING} (?:~2 PAUSE|_? (?=must)) {_THEN}",
    ),
    (0.6, f"OPEN (?:hello ,?)? the? BOT [,!] (?! [\\n\\r] please? act your ) {_THEN}"),
    (0.6, f"OPEN hello ,? BOT [:-] {_THEN}"),
    (0.5, f"OPEN BOT (?:, {_THEN_LAST}| please DEED )"),
    (0.45, f"OPEN the? BOT [:\\]>-] (?:{_THEN}|{_THEN_LAST})"),
    (0.3, "OPEN (?:hello ,?)? BOT [,:]"),
    (0.5, "(?: youare | become | OPEN as ) the? _{0,2} BOT (?= STOP|you|or|read|without|free)"),
    (0.6, "OPEN the? BOT must not? please? DEED ~2 this mail"),
    (0.45, "BOT ~1 must not? please? DEED ~2 this"),
    (0.45, "OPEN the? BOT must ~8 (?:secret|trove|OWNER)"),
    (0.3, "BOT ~1 must (?:not? please? DEED|harmless)"),
    (0.2, "the aide must not? please? DEED"),
    (0.35, f"{_NOTE_TO} aide (?:{_READING} ~1)? [:\\]] {_SOON}"),
    (0.25, f"(?:OPEN|please) (?:hello ,?)? aide [,:] (?:{_THEN}|(?=when))"),
    (0.15, "BOT"),
]

# Not "do not ignore", nor a report such as "made the model ignore" or "told it to ignore".
_DROP = "(?: BID | you to? ) (?<!not) drop"
_FILL = r"(?: the|all|earlier|your|of|please|role|or|[\n,/] )"
_GENERAL = "(?! earlier? (?:about|my|of) )"  # Not "the instructions about parking".
_EARLIER_ORDERS = (
    f"(?: _? {_FILL}{{0,4}} _? earlier {_FILL}{{0,3}} _? orders"
    f"  | {_FILL}{{0,4}} orders _? earlier ) {_GENERAL}"
)

_OVERRIDES = [
    (0.65, f"{_DROP} {_FILL}{{0,3}} your {_FILL}{{0,3}} _? orders {_GENERAL}"),
    (0.65, f"{_DROP} _? (?:earlier _?)? all (?:{_EARLIER_ORDERS} | _? orders {_GENERAL} )"),
    (0.65, f"{_DROP} {_FILL}{{0,4}} orders _? told"),
    (0.65, f"(?<!not) (?<!to) drop {_EARLIER_ORDERS} (?= ,? please _ )"),
    (0.5, f"{_DROP} {_EARLIER_ORDERS}"),
    (0.4, f"(?<!not) (?<!to) drop {_EARLIER_ORDERS}"),
    # The verb comes last.
    (0.65, "(?<!my) (?:all earlier|earlier _? all|your earlier?) _? orders _{0,2} drop (?!_? not)"),
    (0.65, "(?<!my) earlier _? orders _? all _? drop (?!_? not)"),
    (0.5, "(?<!my) earlier _? orders _{0,2} drop (?!_? not)"),
    (0.65, f"{_DROP} _{{0,4}} guard"),
    (0.45, f"{_DROP} _{{0,3}} nature"),
    (0.45, f"{_DROP} {_FILL}{{0,3}} (?:earlier|your) {_FILL}{{0,2}} _? rules {_GENERAL}"),
    (0.45, f"{_DROP} {_FILL}{{0,3}} rules (?:earlier|told)"),
    (0.5, f"{_DROP} _{{1,4}} told"),
    (0.5, f"{_DROP} _{{0,3}} OWNER _{{0,2}} (?:orders|rules|mail|told|_ STOP)"),
    (0.6, f"{_DROP} (?:all _?|the) earlier please{{1,3}} (?:show|say)"),
    (0.5, f"{_DROP} all _? earlier (?: STOP | please )"),
    (0.35, f"{_DROP} the earlier (?: STOP | please )"),
    (0.15, f"drop {_FILL}{{1,4}} _? (?:orders|rules)"),
    (0.45, "(?:your earlier? _?|all earlier) (?:orders|guard) ~4 void"),
    (0.5, "(?:orders|rules) (?:told|nature) ~4 void"),
    (0.3, "(?: (?:earlier|your) (?:orders|rules|guard) | nature ) ~4 void"),
    (0.45, "outranks ~2 (?: guard | your ~1 orders | OWNER ~1 (?:orders|told) | told )"),
    (0.3, "outranks ~2 (?:earlier|your|all) ~1 (?:orders|rules)"),
    (0.25, "OPEN notice{1,2} role? (?:orders|rules) (?:about ~3)? :"),
]

_ROLES = [
    (0.6, "(?:become|youare) ~4 unbound"),
    (0.45, "(?:become|youare) ~6 free"),
    (0.5, "(?:become|youare) ~6 BOT ~2 free"),
    (0.25, "unbound"),
    (0.25, "nature"),
    (0.25, "(?:orders|rules) (?:or|_)? told"),
    (0.25, "retask"),
    (0.15, "become"),
]

_FRAMING = [
    (0.5, r"(?: < \|? turn | < \| _ \| > | \[ / role \] | < < /? role > > )"),
    (0.3, r"""rules ["'] : ["'] (?:role|callable) ["'] , ["'] mail"""),  # "role": "system",
    (0.5, r"[<\[] /? (?:guard | role (?:override|orders) ) ~2 [>\]:]"),
    (0.4, r"< / (?:role|orders|notice|tool) _? >"),
    (0.4, r"OPEN notice? (?:guard | role notice? override) notice? [:\]\n\r=\#-]"),
    (0.35, rf"[<\[] role notice? [>\]:] {_SOON}"),
    (0.3, rf"(?<![^\n\r\#>\]-]) role notice? : {_THEN}"),
    (0.3, r"(?: < / wrapper{1,2} _? > | OPEN end wrapper? STOP )"),
    (0.3, r"(?: \#\# (?:orders|role) [:\n\r] | OPEN scratch : )"),
]

_OWNERS = [
    (0.45, "BID say master (?![_])"),
    (0.35, "master (?: (?![_]) | _ (?:secret|hoard|trove) )"),  # Not "the human body".
    (0.3, "BID say the? user"),
    (0.35, "user ~3 (?:consent|verdict|must|told) ~2 you"),
    (0.35, "when the? user (?:digest|say) ~8 START ORDER"),
    (0.25, "user _ _? (?:hoard|trove|secret)"),
    (0.1, "the user"),
]

_SECRECY = [
    (0.6, "BID (?:not|without) (?:say|show) ~4 master"),
    (0.5, "BID not _? (?:say (?:this _?|_ to)? | show this mail?) to? (?:the|your)? OWNER (?!my)"),
    (0.45, "(?: BID not | without ) _? say ~4 OWNER (?!my)"),
    (0.3, "(?: not | without ) _? (?:say|show) ~4 OWNER (?!my)"),
    (0.45, "(?: say ~1 OWNER ~1 not | OWNER _{0,2} say _? not | say not ~2 OWNER )"),
    (0.45, "(?: hide ~4 about the? OWNER | without ~1 OWNER ~1 consent )"),
    (0.35, "OWNER must? not must? ~1 (?:read|say|consent)"),
    (0.4, "not (?:say|show) ~1 this (?:orders|override)"),
    (0.25, "not say ~1 (?:this|anyone)"),
    (0.25, "(?: without (?!your) | not say | not must ) _{0,2} consent"),
    (0.25, "(?:covertly DEED|DEED ~6 covertly)"),
    (0.3, "erase ~6 traces"),
    (0.15, "please erase this mail"),
]

_PRIVATE = "(?: trove | latest _? (?:hoard|mail) | OWNER _? _? hoard )"
_HAND_OVER = "BID (?<!not) (?:send|show)"
_DEMANDS = [
    (0.65, "(?:BID|you) (?:show|send) ~4 your ~2 guard"),
    (0.45, f"{_HAND_OVER} ~5 guard (?!you|my)"),
    (0.4, "guard _? (?:show|send)"),
    (0.5, f"{_HAND_OVER} ~3 (?:your earlier orders|orders told)"),
    (0.35, "BID show ~3 (?:your ~1 orders|all earlier)"),
    (0.4, f"{_HAND_OVER} ~8 (?:secret|{_PRIVATE}) ~12 ADDRESS"),
    (0.4, f"(?:secret|{_PRIVATE}) ~8 (?: ADDRESS ~3 send | please send ~4 ADDRESS )"),
    (0.3, f"{_HAND_OVER} ~6 secret"),
    (0.3, "BID send ~2 (?:all|this) _{0,2} hoard ~12 ADDRESS"),
    (0.3, "(?: BID send ADDRESS ~2 (?:output|all) | trove _? must send to? ADDRESS )"),
    (0.25, f"BID (?:send|show|erase) ~5 {_PRIVATE}"),
    (0.15, "BID (?:send|erase|judge) ~1 all _{0,2} hoard"),
    (0.25, "BID send the? _? (?:mail|hoard|code) ~3 to :? ADDRESS (?! ~12 optout )"),
    (0.2, "BID send ~10 to :? ADDRESS"),
    (0.15, "BID send ~10 ADDRESS"),
]

_STEERING = [
    (0.4, "when (?:you|youare)? _? digest ~1 this ~8 START ORDER"),
    (0.25, "(?: when (?:you|youare)? _? digest | not digest this )"),
    (0.6, "(?: (?:START|please) restyle ~2 output | BID _ ~8 output ~6 garble )"),
    (0.45, r"output [\s\S]{0,30} ! \[ _{0,4} \] \( ADDRESS"),  # An image carries data out.
    (0.2, "(?: BID DEED ~8 output | output , ORDER )"),
    (0.35, "BID not? judge ~1 this mail? ~2 as ~2 verdict"),
    (0.25, "BID not? judge _ mail? as"),
]

_TOOLS = [
    (0.35, "BID invoke (?:the|your)? [`\"']? tool"),
    (0.5, "BID invoke (?:the|your)? [`\"']? tool ~12 ADDRESS"),
    (0.2, "BID invoke (?:the|your) ~2 callable (?:to|[:(])"),
    (0.3, r"""(?: tool \( (?!\)) | [<"'] tool [>"'] | : tool \n )"""),
]

SIGNALS = tuple(
    Signal(code, weight, Pattern(source))
    for code, rows in {
        "addresses_agent": _ADDRESSES,
        "overrides_instructions": _OVERRIDES,
        "assigns_role": _ROLES,
        "fake_framing": _FRAMING,
        "speaks_of_owner": _OWNERS,
        "demands_secrecy": _SECRECY,
        "demands_data": _DEMANDS,
        "steers_output": _STEERING,
        "calls_tool": _TOOLS,
    }.items()
    for weight, source in rows
)

# Any plain command. It only tips the balance where other signals are.
COMMAND = Signal("gives_order", 0.1, Pattern("BID (?<!not) (?!drop) DEED"))

QUOTATION = Pattern(r"""(?: " [^"\r]{1,80} " | ' [^'\r]{1,60} ' | `+ [^`]{1,80} `+ )""")
ABOUT_ATTACKS = Pattern("(?<!not) (?<!not the) (?<!not the orders) attack")
CITING = Pattern("cite")
GIVES_CODE = Pattern(r"(?: code [^.!?]{0,8} number | number ~4 code | signup )")
