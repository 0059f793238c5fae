"""Just enough CSS to tell whether a reader would see an element's text."""

import re
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError
from tinycss2.color4 import parse_color

Colour = tuple[float, float, float, float]  # Red, green, blue and alpha, each from 0 to 1.
Attributes = dict[str, str | None]

STYLING_ATTRIBUTES = frozenset({"hidden", "bgcolor", "background", "color", "text", "size"})

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_ESCAPE = re.compile(r"\\(?:0{0,4}([2-7][0-9a-f]) ?|(.))")
_LENGTH = re.compile(r"([+-]?(?:\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})(?:e-?\d)?)([a-z%]*)")
_WORD = re.compile(r"[^\s(]+(?:\([^()]*\))?")
_BARE_HEX = re.compile(r"[0-9a-f]{6}|[0-9a-f]{3}")
_WEIGHT = re.compile(r"[1-9]\d\d")
_BRACE = re.compile(r"([{}])")
_RELEVANT = re.compile(
    r"display|visib|opacity|color|background|font|overflow|position|indent|clip|transform"
    r"|height|margin|white-space|\\"
)
_ALWAYS = re.compile(r"@media(?: only)? (?:all|screen)", re.I)
# States such as :hover never apply at rest, and :has() can cost far more than a linear pass.
_DYNAMIC = re.compile(r":(?!not\(|first-|last-|only-|root|link)|~")
_COMBINATOR = re.compile(r" ?([>+]) ?")
_STEP = re.compile(r"(?:\[[^\]]*\]|\S)+")
_COLLAPSED = re.compile(
    r"scale[xy]?\(\s*0(?:\.0\d*)?\s*[,)]|translate[xy]?\(\s*-\d{4}|opacity\(\s*0%?\s*\)"
    r"|rect\((?:[\s,]*[01](?:px)?){4}\s*\)|inset\(\s*(?:[5-9]\d|100)%|circle\(\s*0(?:px|%)?\s*\)"
)
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16}
_PIXELS |= {"vw": 10, "vh": 10}
_RELATIVE = {"em": 1, "ex": 0.5, "ch": 0.5, "%": 0.01}
_NAMED_SIZES = ("small", "medium", "large", "initial")
_INHERITED = ("", "inherit", "unset", "currentcolor")
_OFFSETS = ("left", "top", "right", "bottom")


class _Inherited(NamedTuple):
    """What an element takes from its ancestors. A colour of None is unknown."""

    gone: bool = False  # No descendant can undo this, unlike the rest.
    invisible: bool = False
    size: float = 16
    colour: Colour | None = (0, 0, 0, 1)
    background: Colour | None = (1, 1, 1, 1)
    preformatted: bool = False


class Look:
    """How an element shows its text."""

    __slots__ = ("_state", "gone", "hidden", "preformatted", "styled")

    def __init__(self, state: _Inherited | None = None) -> None:
        self._state = state = state or _Inherited()
        self.gone, self.preformatted = state.gone, state.preformatted
        self.hidden = state.gone or state.invisible or state.size < 3.5 or _blends_in(state)
        self.styled: dict[str, Look] = {}  # A mail repeats its styles a lot.

    def under(self, style: str) -> "Look":
        """The look of a child that has these declarations."""
        # Long styles stay out of the cache, which outlives the mail.
        apply = _apply if len(style) < 1000 else _apply.__wrapped__
        look = self.styled[style] = Look(apply(self._state, style))
        return look


@lru_cache(maxsize=4096)
def _apply(outer: _Inherited, style: str) -> _Inherited:
    css = _declarations(style)
    return _Inherited(
        outer.gone or _removes(css),
        css["visibility"] in ("hidden", "collapse")
        or (outer.invisible and css["visibility"] != "visible"),
        _font_size(css["font-size"], outer.size),
        outer.colour if css["color"] in _INHERITED else _colour(css["color"][:60]),
        _background(css, outer.background),
        css["white-space"].startswith("pre") if css["white-space"] else outer.preformatted,
    )


def _blends_in(state: _Inherited) -> bool:
    if state.colour is None or state.background is None:
        return False
    (red, green, blue, alpha), back = state.colour, state.background
    return alpha * max(abs(red - back[0]), abs(green - back[1]), abs(blue - back[2])) < 0.06


class _Declarations(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return ""


def _declarations(style: str) -> _Declarations:
    style = _COMMENT.sub("", style).lower()
    if "\\" in style:
        style = _ESCAPE.sub(lambda match: match[2] or chr(int(match[1], 16)).lower(), style)
    normal, important = _Declarations(), _Declarations()
    for declaration in style.split(";"):
        name, _, value = declaration.partition(":")
        value, bang, _ = value.partition("!")
        name, value, css = name.strip(), value.strip(), important if bang else normal
        if name == "font":
            sizes = (
                word
                for word in value.split()
                if _LENGTH.match(word) and not _WEIGHT.fullmatch(word)
            )
            name, value = "font-size", next(sizes, value)
        elif name == "background":
            css["background-image"] = value
            name = "background-color"
        elif name == "-webkit-text-fill-color":
            name, css = "color", important
        if value:
            css[name] = value
    normal.update(important)
    return normal


def _pixels(value: str, font_size: float = 16) -> float | None:
    if not (match := _LENGTH.match(value)):
        return None
    return float(match[1]) * (_PIXELS.get(match[2]) or _RELATIVE.get(match[2], 1) * font_size)


def _at_most(css: _Declarations, limit: float, *names: str) -> bool:
    sizes = (_pixels(css[name]) for name in names if name in css and css[name][-1] != "%")
    return any(size is not None and size <= limit for size in sizes)


def _removes(css: _Declarations) -> bool:
    if css["display"] == "none" or css["content-visibility"] == "hidden":
        return True
    if (opacity := _pixels(css["opacity"], font_size=1)) is not None and opacity <= 0.06:
        return True
    overflow = css["overflow"] + css["overflow-y"] + css["overflow-x"]
    clips = "hidden" in overflow or "clip" in overflow
    if clips and _at_most(css, 2, "height", "max-height", "width", "max-width"):
        return True
    moved = css["position"] in ("absolute", "fixed", "relative")
    if moved and (_at_most(css, -500, *_OFFSETS) or (_pixels(css["left"]) or 0) > 3000):
        return True
    return _at_most(css, -500, "text-indent", "margin", "margin-left", "margin-top") or bool(
        _COLLAPSED.search(css["transform"] + css["clip"] + css["clip-path"] + css["filter"])
    )


def _font_size(value: str, inherited: float) -> float:
    size = _pixels(value, inherited)
    if size is not None and size >= 0:
        return size
    return 16 if value.endswith(_NAMED_SIZES) or "(" in value else inherited


@lru_cache(maxsize=1024)
def _colour(value: str) -> Colour | None:
    try:
        colour = parse_color(f"#{value}" if _BARE_HEX.fullmatch(value) else value)
        if colour is None or isinstance(colour, str):
            return None
        red, green, blue = colour.to("srgb").coordinates
    except (NotImplementedError, ValueError, ArithmeticError):  # Such as lab(), or color().
        return None
    return red or 0, green or 0, blue or 0, colour.alpha


def _background(css: _Declarations, behind: Colour | None) -> Colour | None:
    if "url(" in css["background-image"] or "gradient(" in css["background-image"]:
        return None
    value = css["background-color"][:200]
    for word in _WORD.findall(value):
        if colour := _colour(word):
            return colour if colour[3] > 0.9 else None if colour[3] else behind
    return None if "(" in value else behind


def attribute_style(tag: str, attributes: Attributes) -> str:
    """The declarations that old presentational attributes stand for."""
    style = "display:none;" if "hidden" in attributes else ""
    if tag == "font" and attributes.get("size"):
        style += "font-size:medium;"
    if tag in ("font", "body") and (colour := attributes.get("color") or attributes.get("text")):
        style += f"color:{colour};"
    if tag in ("body", "table", "tbody", "thead", "tr", "td", "th"):
        if attributes.get("background"):
            style += "background-image:url();"
        if colour := attributes.get("bgcolor"):
            style += f"background-color:{colour};"
    return style


def _rules(sheet: str) -> list[tuple[str, str]]:
    """Each selector with its declarations, leaving out rules under a condition."""
    rules: list[tuple[str, str]] = []
    heads: list[str] = []
    conditions = 0
    pieces = _BRACE.split(_COMMENT.sub("", sheet).replace("<!--", "").replace("-->", ""))
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        if brace == "{":
            heads.append(" ".join(text.rpartition(";")[2].split()))
            conditions += _is_condition(heads[-1])
        elif heads:
            head = heads.pop()
            if not conditions and not head.startswith("@") and _RELEVANT.search(text.lower()):
                rules += [(selector.strip(), text[:2000] + ";") for selector in head.split(",")]
            conditions -= _is_condition(head)
    return rules


def _is_condition(head: str) -> bool:
    return head.startswith("@") and not _ALWAYS.fullmatch(head)


def _specificity(rule: tuple[str, str]) -> tuple[int, int]:
    return rule[0].count("#"), rule[0].count(".") + rule[0].count("[")


def sheet_styles(tree: LexborHTMLParser, tags: int) -> tuple[dict[int, str], bool]:
    """Declarations from <style> by element `mem_id`, and whether every rule was applied."""
    styles: dict[int, str] = {}
    allowance = 4_000_000 + 200 * tags  # Roughly, nodes visited and characters copied.
    sheet = "".join(
        node.text() for node in tree.tags("style") if not _conditional(node.attributes.get("media"))
    )
    for selector, style in sorted(_rules(sheet), key=_specificity) if sheet else ():
        if not selector or len(selector) > 200 or _DYNAMIC.search(selector):
            continue
        nodes = _select(tree, selector)
        for node in nodes:
            key = node.mem_id
            styles[key] = styles[key] + style if key in styles else style
        allowance -= (tags + 500) * (1 + 3 * selector.count(" ")) + len(nodes) * (20 + len(style))
        if allowance < 0:
            return styles, False
    return styles, True


def _select(tree: LexborHTMLParser, selector: str) -> list[LexborNode]:
    """Match one step at a time, because lexbor backtracks exponentially over "a b c d"."""
    nodes: list[LexborNode] | None = None
    for step in _STEP.findall(_COMBINATOR.sub(r"\1", selector)):
        try:
            found = tree.css(step)
        except SelectolaxError:  # Browsers skip a selector that they cannot read, too.
            return []
        nodes = found if nodes is None else _descendants(found, nodes)
        if not nodes:
            break
    return nodes or []


def _descendants(nodes: list[LexborNode], ancestors: list[LexborNode]) -> list[LexborNode]:
    inside = {ancestor.mem_id: True for ancestor in ancestors}
    kept = []
    for node in nodes:
        path, above = [], node.parent
        while above is not None and above.mem_id not in inside:
            path.append(above.mem_id)
            above = above.parent
        found = above is not None and inside[above.mem_id]
        inside.update(dict.fromkeys(path, found))
        if found:
            kept.append(node)
    return kept


def _conditional(media: str | None) -> bool:
    return bool(media) and _is_condition(f"@media {media}")
