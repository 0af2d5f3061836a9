//! The kinds of chart, drawn as SVG.

use std::error::Error;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

pub(crate) type Colour = RGBColor;
/// A chart's markup.
pub(crate) type Svg = Drawn<String>;
type Drawn<T> = Result<T, Box<dyn Error>>;
type Point = (f64, f64);

// Readers with any common colour blindness can tell these apart.
pub(crate) const BLUE: Colour = RGBColor(0, 114, 178);
pub(crate) const ORANGE: Colour = RGBColor(213, 94, 0);
pub(crate) const GREEN: Colour = RGBColor(0, 158, 115);
pub(crate) const GREY: Colour = RGBColor(140, 148, 160);
const GRID: Colour = RGBColor(232, 235, 240);

const FULL_WIDTH: u32 = 1040;
const HALF_WIDTH: u32 = 508;
const AXIS_WIDTH: u32 = 52;
const AXIS_HEIGHT: u32 = 24;
const FONT: (&str, u32) = ("sans-serif", 15);
/// Room above the highest value.
const HEADROOM: f64 = 1.08;

/// How a series is drawn.
#[derive(Clone, Copy)]
pub(crate) enum Mark {
    Area,
    Line,
    /// A dot on a vertical line, at each point.
    Stems,
}

pub(crate) struct Series {
    pub(crate) mark: Mark,
    pub(crate) colour: Colour,
    pub(crate) points: Vec<Point>,
}

/// A part of a lane of [`lanes`].
pub(crate) struct Interval {
    pub(crate) start: f64,
    pub(crate) end: f64,
    /// From 0 to 1.
    pub(crate) density: f64,
}

fn svg(size: (u32, u32), draw: impl FnOnce(&DrawingArea<SVGBackend<'_>, Shift>) -> Drawn<()>) -> Svg {
    let mut markup = String::new();
    let area = SVGBackend::with_string(&mut markup, size).into_drawing_area();
    draw(&area)?;
    area.present()?;
    drop(area);
    Ok(markup)
}

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// Axes from `x_start` and 0 to `end`, with about so many labels on each.
fn axes<'a, 'b>(
    area: &'a DrawingArea<SVGBackend<'b>, Shift>,
    (x_start, end): (f64, Point),
    (x_labels, y_labels): (usize, usize),
    x_unit: &str,
) -> Drawn<Chart<'a, 'b>> {
    let or_one = |end: f64| if end > 0.0 { end } else { 1.0 };
    let mut chart = ChartBuilder::on(area)
        .margin_top(8)
        .margin_right(24)
        .x_label_area_size(AXIS_HEIGHT)
        .y_label_area_size(AXIS_WIDTH)
        .build_cartesian_2d(x_start..or_one(end.0), 0.0..or_one(end.1))?;
    let number = |value: &f64| ((value * 1e4).round() / 1e4).to_string();
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .axis_style(GREY)
        .label_style(FONT)
        .x_labels(x_labels)
        .y_labels(y_labels)
        .x_label_formatter(&|value| number(value) + x_unit)
        .y_label_formatter(&number)
        .draw()?;
    Ok(chart)
}

fn highest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max) * HEADROOM
}

/// Series over the `seconds` of a run.
pub(crate) fn timeline(seconds: f64, series: &[Series]) -> Svg {
    svg((FULL_WIDTH, 150), |area| {
        let top = highest(series.iter().flat_map(|series| &series.points).map(|point| point.1));
        let mut chart = axes(area, (0.0, (seconds, top)), (12, 5), " s")?;
        for &Series { mark, colour, ref points } in series {
            let points = points.iter().copied();
            match mark {
                Mark::Area => chart.draw_series(AreaSeries::new(points, 0.0, colour.mix(0.18)).border_style(colour))?,
                Mark::Line => chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?,
                Mark::Stems => {
                    chart.draw_series(
                        points.clone().map(|(x, y)| PathElement::new([(x, 0.0), (x, y)], colour.mix(0.4))),
                    )?;
                    chart.draw_series(points.map(|point| Circle::new(point, 2, colour.filled())))?
                }
            };
        }
        Ok(())
    })
}

/// A named lane for each activity, over the `seconds` of a run.
pub(crate) fn lanes(seconds: f64, lanes: &[(&str, Vec<Interval>)]) -> Svg {
    const LANE_HEIGHT: u32 = 32;
    svg((FULL_WIDTH, LANE_HEIGHT * lanes.len() as u32 + AXIS_HEIGHT + 8), |area| {
        let mut chart = axes(area, (0.0, (seconds, lanes.len() as f64)), (12, 0), " s")?;
        let pixel = seconds / f64::from(FULL_WIDTH - 2 * AXIS_WIDTH);
        for (row, (name, intervals)) in lanes.iter().rev().enumerate() {
            let base = row as f64;
            chart.draw_series([Text::new(name.to_string(), (4.0 * pixel, base + 0.92), FONT)])?;
            chart.draw_series(intervals.iter().map(|&Interval { start, end, density }| {
                let corners = [(start, base + 0.1), (end.max(start + pixel), base + 0.45)];
                Rectangle::new(corners, GREEN.mix(density.clamp(0.2, 1.0)).filled())
            }))?;
        }
        Ok(())
    })
}

/// A column for each of the numbers from 1 on.
pub(crate) fn columns(values: &[f64]) -> Svg {
    svg((FULL_WIDTH, 150), |area| {
        let end = (values.len() as f64 + 0.5, highest(values.iter().copied()));
        let column = |(number, &value): (u32, &f64)| {
            Rectangle::new([(f64::from(number) - 0.4, 0.0), (f64::from(number) + 0.4, value)], BLUE.filled())
        };
        axes(area, (0.5, end), (values.len() + 1, 5), "")?.draw_series((1..).zip(values).map(column))?;
        Ok(())
    })
}

/// A named bar for each value. The shortest stands out.
pub(crate) fn bars(values: &[(&str, f64)]) -> Svg {
    const BAR_HEIGHT: u32 = 34;
    svg((HALF_WIDTH, BAR_HEIGHT * values.len() as u32 + AXIS_HEIGHT + 8), |area| {
        let least = values.iter().map(|bar| bar.1).fold(f64::INFINITY, f64::min);
        let end = (highest(values.iter().map(|bar| bar.1)), values.len() as f64);
        let mut chart = axes(area, (0.0, end), (6, 0), "")?;
        for (row, &(name, value)) in values.iter().rev().enumerate() {
            let (base, colour) = (row as f64, if value == least { GREEN } else { BLUE });
            chart.draw_series([Text::new(name.to_owned(), (end.0 / 100.0, base + 0.92), FONT)])?;
            chart.draw_series([Rectangle::new([(0.0, base + 0.1), (value, base + 0.48)], colour.filled())])?;
        }
        Ok(())
    })
}
