"""A chart loses only what draws nothing."""

from boostbench.report.svg import minified

START = '<svg xmlns="http://www.w3.org/2000/svg">'


def test_shared_styles_move_up_and_a_users_text_stays_as_it_is():
    label = "&lt;b&gt;1.2345 class=&quot;x&quot; /&gt;"
    svg = f"""{START}<g class="mark-text" transform="translate(0,0)">\
<path class="background" d="M0,0h9Z"/><g>\
<text transform="translate(27.996,-0.01)" fill="red" opacity="1">{label}</text>\
<text transform="translate(1.26,3.5e-14)" fill="red" opacity="0.25">2</text></g></g></svg>"""
    assert minified(svg) == (
        f'{START}<g fill="red">'
        '<text transform="translate(28,0)">&lt;b&gt;1.2345 class="x" /&gt;</text>'
        '<text transform="translate(1.3,0)" opacity="0.25">2</text></g></svg>'
    )


def test_a_style_that_one_mark_lacks_stays_on_the_others():
    svg = f'{START}<g fill="none"><path d="M0,1" fill="red"/><path d="M0,2"/></g></svg>'
    assert minified(svg) == svg
