"""An HTML body as readable text, with its links, and with what it hides set apart."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser, LexborNode

from postwicket.mail.html_limits import within_limits
from postwicket.mail.html_page import OUTLOOK_RULE, Page
from postwicket.mail.html_style import (
    STYLING_ATTRIBUTES,
    Attributes,
    Look,
    attribute_style,
    sheet_styles,
)
from postwicket.mail.records import HtmlText

Closer = Callable[[], None] | None

_MARKUP = re.compile(r"<[^<>]*>|^\[if [^\]]*\]>?|\[endif\]")
# Containers in which clients put the earlier mail without a <blockquote>.
_QUOTE_CONTAINER = re.compile(
    r"yahoo_quoted|protonmail_quote|zmail_extra|tutanota_quote|front-blockquote|quoted-?text"
    r"|AOLMsgPart|mail-quote-collapse|hs_reply\b|msg-quote|reply-quote|email[-_]quote"
)
_OUTLOOK_BORDER = re.compile(r"border-top: ?solid #(?:E1E1E1|B5C4DF) 1\.0pt")
_NO_MARGIN = re.compile(r"margin(?:-bottom)?: ?0(?:px|in|cm)?(?:;|$)")
_NO_BORDER = re.compile(r"border: ?(?:none|0)")

_BLOCKS = frozenset(
    [
        "address",
        "article",
        "aside",
        "body",
        "caption",
        "center",
        "dd",
        "details",
        "dl",
        "dt",
        "fieldset",
        "figcaption",
        "figure",
        "footer",
        "form",
        "header",
        "legend",
        "main",
        "nav",
        "option",
        "section",
        "summary",
        "table",
    ]
)
_PARAGRAPHS = frozenset({"p", "pre", "h1", "h2", "h3", "h4", "h5", "h6"})
_UNSHOWN = frozenset(
    {"script", "title", "iframe", "noembed", "noframes", "datalist", "desc", "dialog", "xml"}
)
_DEFAULT_STYLES = {"a": "color:#00e;", "pre": "white-space:pre;"}
_DEFAULT_STYLES |= dict.fromkeys(_UNSHOWN, "display:none;")


def read_html(html: str) -> HtmlText:
    """Read an HTML body. Past a limit the rest is left unread, and `complete` is False."""
    tags = html.count("<")
    readable = within_limits(html, tags)
    tree = LexborHTMLParser(readable)
    styles, all_styles = sheet_styles(tree, tags)
    page = Page()
    hidden = _walk(tree.root, styles, page)
    complete = all_styles and len(readable) == len(html)
    return HtmlText(page.text(), page.links, " ".join("".join(hidden).split()), complete)


def _walk(node: LexborNode | None, styles: dict[int, str], page: Page) -> list[str]:
    """Write the visible text to `page`, and return the hidden text.

    This loop runs once for every node of every mail, so it makes as few calls as it can.
    """
    hidden: list[str] = []
    words, look = page.words, Look()
    stack: list[tuple[LexborNode, Look, Closer]] = []
    while node is not None:
        tag = node.tag or ""
        if tag == "-text":
            text = node.text_content or ""
            if look.hidden:
                hidden.append(text)
                if text.isspace():  # Such as the gap between buttons in a font-size:0 wrapper.
                    words.append(" ")
            elif look.preformatted:
                page.write_verbatim(text)
            elif words or not text.isspace():
                words.append(text)
            elif text == "\xa0":  # How Outlook writes a blank line.
                page.line_break()
        elif tag == "-comment":
            hidden.append(f" {_MARKUP.sub(' ', node.comment_content or '')} ")
        elif tag == "template":
            hidden.append(f" {_MARKUP.sub(' ', node.html or '')} ")
        elif tag != "style":
            outer, attributes = look, node.attributes
            style = styles.get(node.mem_id, "") if styles else ""
            if attributes:
                style += attributes.get("style") or ""
                if not STYLING_ATTRIBUTES.isdisjoint(attributes):
                    style = attribute_style(tag, attributes) + style
            if tag in _DEFAULT_STYLES:
                style = _DEFAULT_STYLES[tag] + style
            if style:
                look = look.styled.get(style) or look.under(style)
            if look.hidden and (not outer.hidden or tag not in ("span", "b", "i", "font")):
                hidden.append(" ")
            close = None
            if tag in _OPENERS and not look.gone:
                close = _OPENERS[tag](page, attributes)
            if tag == "img" and " " in (alt := attributes.get("alt") or ""):
                hidden.append(f" {alt} ")
            if (child := node.first_child) is not None:
                stack.append((node, outer, close))
                node = child
                continue
            if close:
                close()
            look = outer
        node = node.next
        while node is None and stack:
            parent, look, close = stack.pop()
            if close:
                close()
            node = parent.next
    return hidden


def _block(page: Page, _: Attributes) -> Closer:
    if page.words:
        page.end_line()
    return page.end_line


def _division(page: Page, attributes: Attributes) -> Closer:
    if attributes:
        names = f"{attributes.get('class')} {attributes.get('id')}"
        if _QUOTE_CONTAINER.search(names) or attributes.get("name") == "quote":
            return page.quote()
        if "divRplyFwdMsg" in names or _OUTLOOK_BORDER.search(attributes.get("style") or ""):
            page.rule(OUTLOOK_RULE)
    return _block(page, attributes)


def _paragraph(page: Page, attributes: Attributes) -> Closer:
    # Outlook and its like make each line a paragraph without margins.
    if "Mso" in (attributes.get("class") or "") or _NO_MARGIN.search(attributes.get("style") or ""):
        page.end_line()
        return page.end_line
    page.end_paragraph()
    return page.end_paragraph


def _blockquote(page: Page, attributes: Attributes) -> Closer:
    # The "indent" button of Gmail and Apple Mail makes a <blockquote> without a border.
    style = attributes.get("style") or ""
    if _NO_BORDER.search(style) and "border-left" not in style and "type" not in attributes:
        return _block(page, attributes)
    return page.quote()


def _numbered(page: Page, attributes: Attributes) -> Closer:
    start = attributes.get("start") or ""
    return page.items(int(start) if start.isdecimal() and len(start) < 9 else 1)


_OPENERS: dict[str, Callable[[Page, Attributes], Closer]] = {
    **dict.fromkeys(_BLOCKS, _block),
    **dict.fromkeys(_PARAGRAPHS, _paragraph),
    "div": _division,
    "blockquote": _blockquote,
    "ol": _numbered,
    "ul": lambda page, _: page.items(None),
    "li": lambda page, _: page.item(),
    "br": lambda page, _: page.line_break(),
    "hr": lambda page, _: page.rule(),
    "table": Page.table,
    "tr": Page.row,
    "td": Page.cell,
    "th": Page.heading_cell,
    "a": Page.link,
    "img": Page.image,
}
