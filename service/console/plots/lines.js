// A line chart, by uPlot.

import { useEffect, useFrames, useRef } from "../core/hooks.js";
import { html } from "../core/ui.js";
import { colour } from "./canvas.js";

const keyOf = ({ name, ink, dash }) =>
  html`<span><i style=${{ borderColor: `var(--${ink})`, borderTopStyle: dash ? "dashed" : "solid" }} />${name}</span>`;

/** `read` gives uPlot's columns. `series` has each line's `name`, `ink`, `width` and `dash`. */
export function Lines({ read, series, xLabel, yLabel, xRange, yRange, height, everyMs }) {
  const box = useRef();
  const plot = useRef();
  useEffect(() => {
    const font = "12px system-ui, sans-serif";
    const rule = { stroke: () => colour("grid"), width: 1 };
    const axis = { stroke: () => colour("faint"), grid: rule, ticks: rule, font, labelFont: font, labelSize: 18 };
    const options = {
      width: box.current.clientWidth,
      height,
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time: false, range: xRange }, y: { range: yRange } },
      axes: [
        { ...axis, label: xLabel, size: 30 },
        { ...axis, label: yLabel, size: 44 },
      ],
      series: [
        {},
        ...series.map(({ ink, width, dash }) => ({ stroke: () => colour(ink), width, dash, points: { show: false } })),
      ],
    };
    const own = (plot.current = new uPlot(options, read(), box.current));
    return () => own.destroy();
  }, [yLabel]);
  useFrames(everyMs, () => {
    if (!plot.current) return;
    if (plot.current.width !== box.current.clientWidth)
      plot.current.setSize({ width: box.current.clientWidth, height });
    plot.current.setData(read());
  });
  return html`
    <div class="lines" ref=${box} role="img" aria-label="${yLabel} against ${xLabel}" style=${{ height: `${height}px` }} />
    ${series.length > 1 && html`<div class="legend">${series.map(keyOf)}</div>`}`;
}
