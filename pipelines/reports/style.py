"""The style sheet of every report. The series colours are Okabe and Ito's, which suit colour blindness."""

LIGHT = {
    "paper": "#ffffff",
    "ink": "#1b1f24",
    "quiet": "#59626d",
    "rule": "#d9dde2",
    "wash": "#e4e8ed",
    "s0": "#0072b2",
    "s1": "#d55e00",
    "s2": "#008a64",
    "s3": "#b5589a",
    "s4": "#a87400",
    "s5": "#59626d",
}
"""Charts are drawn in these colours, which the page then changes with its theme."""

_DARK = """{ color-scheme: dark; --paper: #14171b; --ink: #e6e9ed; --quiet: #9aa4b0; --rule: #30363d;
  --wash: #343b44; --s0: #56b4e9; --s1: #f08a3c; --s2: #2fc79b; --s3: #dd92bf; --s4: #e6c84a;
  --s5: #9aa4b0; }"""

# A report follows the system's theme, unless the console that shows it sets `data-theme`.
_THEMES = f"""
:root {{ color-scheme: light; {" ".join(f"--{name}: {colour};" for name, colour in LIGHT.items())} }}
:root[data-theme=dark] {_DARK}
@media (prefers-color-scheme: dark) {{ :root:not([data-theme]) {_DARK} }}
"""

_PARTS = """
body { margin: 0; background: var(--paper); color: var(--ink); font: 15px/1.5 system-ui, sans-serif;
  overflow-wrap: break-word; }
main { max-width: 900px; margin: 0 auto; padding: 32px 20px 64px; }
h1 { font-size: 24px; font-weight: 600; margin: 0 0 8px; }
h2 { font-size: 17px; font-weight: 600; margin: 36px 0 8px; padding-top: 16px;
  border-top: 1px solid var(--rule); }
p { max-width: 46em; margin: 8px 0; }
summary { cursor: pointer; margin: 8px 0; }
.note, dt, th, figcaption { color: var(--quiet); font-size: 13px; }
.warning { border-left: 3px solid var(--s1); padding-left: 12px; }
.figures { display: flex; flex-wrap: wrap; gap: 12px 40px; margin: 24px 0 12px; }
dd { margin: 0; font-size: 26px; font-weight: 600; }
.scrolls, figure { overflow-x: auto; margin: 12px 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 24px 4px 0; border-bottom: 1px solid var(--rule); text-align: left;
  vertical-align: top; }
th { font-weight: 500; vertical-align: bottom; }
th:last-child, td:last-child { padding-right: 0; }
.number { text-align: right; }
td.number { white-space: nowrap; }
figcaption { display: flex; flex-wrap: wrap; gap: 2px 18px; margin-bottom: 4px; }
figcaption b { color: var(--ink); font-weight: 600; }
figure > svg { display: block; max-width: 100%; height: auto; fill: var(--ink); stroke-linejoin: round; }
figure:focus { outline-offset: -1px; }
svg text { font-family: inherit !important; font-variant-numeric: tabular-nums; white-space: pre; }
/* A chart fits a narrow screen whole, and has its full size while it has the focus. */
@media screen and (max-width: 640px) {
  main { padding: 16px 10px; }
  h1 { font-size: 20px; }
  table { font-size: 13px; }
  th, td { padding-right: 10px; }
  td.text { overflow-wrap: anywhere; min-width: 4em; }
  figure:focus > svg { max-width: none; }
  figure:not(:focus)::after { content: "Tap the chart to enlarge it."; color: var(--quiet); font-size: 12px; }
}
@media print { figure { break-inside: avoid; } }
"""

STYLE = _THEMES + _PARTS
