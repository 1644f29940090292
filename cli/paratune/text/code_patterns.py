"""The regular expressions by which `markup` finds codes. Each comes with what it is for."""

import re
from functools import cache

OBJECT = "\ufffc"  # Unicode reserves this character to stand for an embedded object.
MARKER = re.compile("[\U00100000-\U0010ffff]")  # Unicode's last plane is for private use.
ITEM = r"(?:[-*+•]|[0-9]{1,2}[.)])[ ]+"  # An item of a list starts so.
_ATTRIBUTES = r"""(?:[\s=](?:"[^"]*"|'[^']*'|[^<>])*+)?"""
PRINTF = (
    r"%(?:\d+\$|\([^()\s]*\)|<[a-z_]+>(?=[-+#0-9.]*[a-z]))?(?:[-+#0'^_]|,(?=[\d.]*[df]\b))*+"
    r"(?:\d+|\*(?:\d+\$)?)?"
    r"(?:\.(?:\d+|\*(?:\d+\$)?)?)?(?:<PRI\w+>|(?:hh|ll|I64|[hlLqjzZtEOI])?[A-Za-z@])"
)
# These three are prose that only looks like a code.
_PERCENTAGE = (  # 50%-off, 10 %ig and 5 %vol, but not 2%s or %1%2.
    r"(?:(?<=\d)(?<!%\d)|(?<=\d\s)(?=%(?:-[^\W\d]{2}|ig|vol|wt|RH|[vw]/)))"
    r"%(?![sd@](?![A-Za-z])|\(\w+\)|\d+\$|\.\d)"
)
_CURRENCY = r"\$[A-Z]{1,2}\d|(?<=[A-Za-z])\$(?![A-Z_]{3})"  # $US970 and US$bn, but not v$VERSION.
_COMPARISON = r"(?<=\w)<\w+\s[^<>=]*+>\w"  # a<b and c>d
# Chinese or Thai may follow a URL without a space. Such letters belong to it only after / = # or _.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\ud7ff"
_IN_URL = rf'[^][\s<>"|()«»“”„‘’{_UNSPACED}\u3000-\u303f\uff00-\uffff\U00100000-\U0010ffff]'
# No word of a script with spaces touches this place from the left, or from the right.
_START, _END = rf"(?<![^\W{_UNSPACED}])", rf"(?![^\W{_UNSPACED}])"
_INTERVAL = r"(?:\{\d+\}|[][][-\w*]+,[ ]?[-+\w*]+[][])"
_OPTIONS = r"(?:-\w\b|--\w)\S*(?:[ ][-A-Z<\[]\S*)*+"
_BOX = r"(?:\[[ x]\][ ])"  # An item of a list of tasks has one.
_ROLE = r":[\w:.+-]{1,30}:"
_LINK = r"""\((?:\{\{[^{}]*\}\}|[^\s()]|\([^\s()]*\))++(?:[ ]"[^"]*"|[ ]'[^']*'|(?<=:)[ ]\w+)?\)"""
_VERBATIM = "code|kbd|samp|var|tt|pre|script|style|command|filename|literal|notranslate|xliff:g"

# The kinds of code. Of those that start at one place, the first counts. The search for the end of
# an element stops at the next of its kind, which keeps it linear.
_KINDS = {
    "marker": [MARKER.pattern],
    # reST's |name|, and Mailchimp's *|NAME|*
    "substitution": [r"(?<![^\s(])\|\w[\w-]*\|_{0,2}(?![^\s.,;:!?)]) | \*\|[\w:]+\|\*"],
    "break": [
        # A line's end, with what starts an item, a heading or a row of --help on the next.
        rf"\r?\n(?:[ \t]*{ITEM}{_BOX}?)? | \A[ \t]*{ITEM}(?:{_BOX}|(?=.*\n.))",
        r"(?m:^)(?:\#{2,6}[ ]|>[ ](?=[A-Z]))",  # A single # may be a number, as in "# of files".
        rf"(?m:^)(?:[ ]*{_OPTIONS}[ ]{{2,}}|[ ]+{_OPTIONS}(?m:$))",
        # The plurals of Laravel and Symfony: {0} none|[1,*] some
        rf"\|{_INTERVAL} | \A{_INTERVAL}(?=[^|]*\|{_INTERVAL})",
        r"[\t\v\f\r|\x85\u2028\u2029] | \\[nrt](?![a-z])",
    ],
    "statement": [  # <% if a %>, <?php ... ?> and [% IF a %]
        r"\[%[ ][^][]*[ ]%\]",
        r"<%(?![-=]\s*\w|[sd]>)(?s:(?!<%).)*?%> | <\?php\s(?s:(?!<\?).)*?\?>",
    ],
    "element": [  # Each is copied with its content.
        r"<%[-=](?s:(?!<%).)*?%> | <\?=(?s:(?!<\?).)*?\?>",
        r"<!--(?s:(?!<!--).)*?--> | <!\[CDATA\[(?s:(?!<!\[CDATA).)*?\]\]> | <[?!][A-Za-z][^<>]*>",
        rf"<(?P<verbatim>(?i:{_VERBATIM})){_ATTRIBUTES}>"
        r"(?s:(?!<(?P=verbatim)[\s>]).)*?</(?P=verbatim)>",
        r"\[(?P<quoted>code|img|url)\](?s:(?!\[(?P=quoted)).)*?\[/(?P=quoted)\]",
        r"```(?s:(?!```).)+``` | <<[\w.-]+>>",
    ],
    "tag": [
        rf"(?!{_COMPARISON})<(?P<slash>/?)(?P<name>[A-Za-z_][\w:.-]*|\d+(?=/?>)){_ATTRIBUTES}/?>"
    ],
    "url": [
        r"(?<![A-Za-z])(?:[A-Za-z][A-Za-z0-9+]{1,15}://|www\.|mailto:)"
        rf"(?:{_IN_URL}|\({_IN_URL}*\)|\[[\w:.-]*\]|(?<=[/=\#_])[{_UNSPACED}]++)+(?<![.,;:!?'…])"
    ],
    "lone": [
        # An entity, but not the end of "R&D;".
        r"(?!(?<=[A-Z])&[A-Z]+;) &(?:[A-Za-z][A-Za-z0-9]*|\#[0-9]+|\#[xX][0-9A-Fa-f]+);",
        r"(?<![A-Za-z0-9._+-])[A-Za-z0-9._+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",
        # The shell's $(date) and $HOME, i18next's $t(key), Chrome's $NAME$ and PHP's $a->name.
        r"""\$t?\([A-Za-z"'](?:[^()\n]|\([^()\n]*\))*+\)""",
        rf"(?!{_CURRENCY})\$[A-Za-z_][A-Za-z0-9_]*"
        r"(?:\$(?![\w{(])|(?:(?:->|\.)[a-z]\w*)*)",
        # Swift's \(name), Vue's @:menu.open, and a name between signs, as in ##name## or @NAME@.
        r"\\\([A-Za-z][\w.]*\) | @(?:\.[a-z]+)?:[A-Za-z]\w*(?:\.\w+)*",
        rf"{_START}(?P<frame>\#{{1,3}}|@@?)[A-Za-z][\w.]*(?P=frame){_END}",
        r"(?<!\w)__?[A-Za-z]+(?:_[A-Za-z0-9]+)+__?(?!\w)",  # __order_id__
        # Laravel's :name and Drupal's !name, but not "Note:this" or "(sic):this".
        rf"""{_START}(?<![]):!?.,;”»])(?<!\w")"""
        rf"(?::[a-z]|(?<![{_UNSPACED}])(?::[A-Z]|![a-z]))[A-Za-z0-9_]++"
        rf"(?!:\w*:?`){_END}(?::(?!\w))?",
        # [[Page]], [^note], [1]_, [/row], [my_form], [user:name] and [form id=3], but not "[sic]".
        r"\[\[[^][|\n]+\]\] | \[\^\w+\] | \[[\d#]+\]_ | \[/[a-z][\w-]*\]",
        r"\[[A-Za-z-]*+_\w+\] | \[[a-z-]++(?::[a-z_-]+)+\]",
        r"""\[[A-Za-z][\w-]*(?:(?:[ ]+[\w-]+)*+=(?:"[^"]*"|[^][\n])*+|[ ]?/)\]""",
        # `ls`, ``ls`` and :func:`ls`, but neither "don`t" nor the quotes in `this' or ``this''.
        rf"(?:{_ROLE}|(?<![A-Za-z]))(?:``(?!\s)(?:(?!'')[^`\n])+(?<!\s)``"
        r"|`[^`'\n]+`|`(?![^`']*'\W)[^`\n]+(?<!\s)`(?![\w`]))_{0,2}",
        r"&& | \\u[0-9A-Fa-f]{4} | '[{}]+'",
        rf"[\0-\x08\x0e-\x1f{OBJECT}]",
    ],
    "brace": [r"[$%#]?\{ | \}"],
    "printf": [
        r"%%(?:[A-Za-z]\w*(?:%%)?)?",
        *(
            rf"(?!{_PERCENTAGE}){directive}"
            for directive in (
                r"%(?:\d+\$)?\#@\w+@",  # Xcode's %#@files@
                rf"{PRINTF}(?![A-Za-z_])",
                r"%[A-Za-z_]\w+(?:[.-]\w+)*%(?![A-Za-z%])",  # Symfony's %name%
                r"%[A-Za-z][a-z_][A-Za-z0-9_]*",  # Drupal's %name
                PRINTF,  # A word may follow at once: %1$sthis link%2$s
                r"%L?[0-9]+(?:![-\w.]+!|%(?![\w%(]))?",  # Qt's %1, Windows' %1!s! and Boost's %1%
                r"%\([A-Za-z_]\w*\)",
                r"(?<![0-9]\s)%[ ][0-9.]*[dif](?![\w'’])",
            )
        ),
    ],
    "number": [r"\#"],
}
# Every code has one of these. Looking for them first spares most prose the slow search.
SIGNS = re.compile(
    rf"[\0-\x1f\x85\u2028\u2029<&@$%`{{}}|\\#*_[~{OBJECT}\U00100000-\U0010ffff]"
    r"|:\S|![a-z]|www\.|==|'''|\A *[->]"
)

# Light markup around words. The first group opens a pair, and the last one closes it.
_PAIRS = (
    # **bold**, _slanted_ and ~~gone~~, but not "5 * 3" or "f**k".
    rf"{_START}(?<![*\\])(\*{{1,3}})(?![\s*|])(?=[^\n]{{1,500}}?(?<![\s*])(\1){_END}(?!\*))",
    rf"{_START}(?<![_\\])(__?)(?![\s_])(?=[^\n_]{{1,500}}(?<!\s)(\1){_END})",
    rf"{_START}(~~|==|''')(?=\w[^\n]{{0,500}}?(?<!\s)(\1))",
    # [text](url) and [text][1], but not the footnotes [1][2] or the shortcodes [my_row][my_cell].
    rf"([!^]?\[)(?!(?:\d+|[a-z]*_\w*)\]\[)(?=[^][\n]{{1,500}}(\](?:{_LINK}|\[[\w-]*\](?![][]))))",
    r"(\[\[[^][|\n]+\|)(?=[^][\n]{1,500}(\]\]))",  # [[Page|text]]
    # A wiki's [https://a.org text], and AsciiDoc's https://a.org[text]
    rf"(\[(?:https?://{_IN_URL}++|\$\d)[ ]|(?:link:|xref:|https?://){_IN_URL}{{1,300}}+\[(?!/))"
    r"(?=[^][\n]{1,500}(\])(?![=[&/:]))",
    # :ref:`text <label>` and `text <url>`_
    rf"((?:{_ROLE})?(?<![\w`])`)(?=[^`<\n]{{1,500}}?(\s<[^<>`\n]+>`_{{0,2}}))",
    # [b]text[/b]
    r"""(\[(?!code\]|img\]|url\])([A-Za-z][\w-]*)(?:[ =](?:"[^"]*"|[^][\n])*+)?\])"""
    r"(?=(?s:.){0,2000}?(\[/\2\]))",
)

TAG = re.compile(rf"<(?P<slash>/?)(?P<name>[A-Za-z][\w:.-]*){_ATTRIBUTES}>")
NOT_TRANSLATED = re.compile(
    r"""\stranslate\s*=\s*\\?["']?no\b"""
    r"""|\sclass\s*=\s*\\?(?:["'](?:[^"']*\s)?)?notranslate(?![\w-])""",
    re.IGNORECASE,
)
TRANSLATED = re.compile(r"""\stranslate\s*=\s*\\?["']?yes\b""", re.I)

# A name must be copied, but prose has them too, so it becomes a code only if a model changes it.
_NAMES = (
    r"@[A-Za-z_]\w*(?:/\w+)? | --[a-z][\w-]*(?:=\w+)? | (?<![^\s(]):[a-z]",
    r"[A-Za-z][^\W_]*+_\w*[^\W_] | [A-Za-z][\w.]{0,60}+\(\)",  # max_size and file.close()
    r"(?<![^\s(])(?:~|\.\.?)?(?:/[\w.-]*\w){2,}",  # /etc/hosts
    r"\w[\w-]{0,60}+\.(?:cfg|conf|csv|exe|html|ini|js|json|log|php|py|toml|txt|xml|ya?ml)",
    r"\$[1-9](?![.,]?\d|\s?[a-z]+illion)",  # Not "$1 million".
    r"\[[a-z][a-z\d-]+\] | (?<=\w[ ])\[[A-Z]+\]",  # "Dear [NAME]", but not "Thanks. [APPLAUSE]".
)
# One word between underscores is more often a placeholder than stressed: __count__ and _TOTAL_.
_UNDERSCORED = r"(?<=\b__)[A-Za-z0-9]+(?=__\b) | (?<=\b_)[A-Z]{2,}(?=_\b)"
NAME_SIGNS = re.compile(r"[@_$[/]|--|:[a-z]|\(\)|\.[a-z]")  # Every name has one of these.
# These show that a line's [words] in brackets are codes.
SHORTCODE = re.compile(
    r"(?i)short ?code|\[(?:gallery|playlist|embed|caption)\]"
    r"|\] (?:tag|placeholder|token)|(?:tag|placeholder|token) \["
)


# These three are slow to compile, which every command would otherwise do as it starts.
@cache
def code_pattern() -> re.Pattern[str]:
    kinds = (f"(?P<{kind}>{'|'.join(own)})" for kind, own in _KINDS.items())
    return re.compile("|".join(kinds), re.VERBOSE)


@cache
def pair_patterns() -> list[re.Pattern[str]]:
    return list(map(re.compile, _PAIRS))


@cache
def name_pattern() -> re.Pattern[str]:
    names = rf"{_START}(?<![-@])(?a:{'|'.join(_NAMES)}){_END}"
    return re.compile(f"{names} | {_UNDERSCORED}", re.VERBOSE)
