//! The ratios as an SVG chart: bars on a logarithmic scale, which start at 1.

use std::fmt::Write;

use crate::table::Row;

const ROW_HEIGHT: usize = 30;
const TOP: usize = 64;
const ONE: f64 = 330.0;
const PER_DOUBLING: f64 = 70.0;
const TOKIO: &str = "#1f6fb2";
const BEST: &str = "#d98a1f";

fn x(ratio: f64) -> f64 {
    ONE + ratio.clamp(0.25, 40.0).log2() * PER_DOUBLING
}

pub fn draw(rows: &[Row]) -> String {
    let bottom = TOP + rows.len() * ROW_HEIGHT;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 {height}" font-family="sans-serif" font-size="12">
<title>Each peer's cost over nodeloop's</title>
<rect width="800" height="{height}" fill="#fff"/>
<text x="12" y="22" font-size="15">A peer's cost over nodeloop's: right of 1, nodeloop leads</text>
<text x="580" y="22" fill="{TOKIO}">■ tokio</text><text x="640" y="22" fill="{BEST}">■ the fastest peer</text>
"##,
        height = bottom + 12
    );
    for ratio in [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0] {
        let (x, shade) = (x(ratio), if ratio == 1.0 { "#333" } else { "#ddd" });
        writeln!(svg, r#"<path d="M{x} {} V{bottom}" stroke="{shade}"/>"#, TOP - 6).unwrap();
        writeln!(svg, r#"<text x="{x}" y="{}" text-anchor="middle">{ratio}</text>"#, TOP - 12)
            .unwrap();
    }
    for (index, row) in rows.iter().enumerate() {
        let y = TOP + index * ROW_HEIGHT;
        writeln!(svg, r#"<text x="12" y="{}">{}</text>"#, y + 16, row.label).unwrap();
        let bars = [
            (y, TOKIO, row.ratio("tokio").map(|ratio| ("", ratio))),
            (y + 12, BEST, row.fastest_peer()),
        ];
        for (y, colour, (name, ratio)) in
            bars.into_iter().filter_map(|(y, c, bar)| Some((y, c, bar?)))
        {
            let (left, right) = (x(ratio).min(ONE), x(ratio).max(ONE));
            writeln!(
                svg,
                r#"<rect x="{left:.1}" y="{y}" width="{:.1}" height="11" fill="{colour}"/><text x="{:.1}" y="{}" font-size="10">{ratio:.2} {name}</text>"#,
                right - left,
                right + 4.0,
                y + 9
            )
            .unwrap();
        }
    }
    svg + "</svg>\n"
}
