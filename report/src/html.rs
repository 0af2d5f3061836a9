//! Writing a page. Every text goes through [`escape`].

use std::fmt::Write;

use crate::chart::{Colour, Svg};

/// A page under construction.
pub(crate) struct Page(String);

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl Page {
    /// A page about a command line, of which a long one is cut short.
    pub(crate) fn new(title: &str, command: &str) -> Self {
        const MOST_CHARACTERS: usize = 600;
        let mut page = Self(format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
             <title>{}</title><style>\n{}</style></head><body>\n",
            escape(title),
            include_str!("page.css")
        ));
        page.element("h1", title);
        let cut = command.char_indices().nth(MOST_CHARACTERS);
        page.element("code", &cut.map_or(command.to_owned(), |(end, _)| format!("{}…", &command[..end])));
        page
    }

    pub(crate) fn element(&mut self, tag: &str, text: &str) {
        let _ = writeln!(self.0, "<{tag}>{}</{tag}>", escape(text));
    }

    /// Puts what `fill` adds in a box that the style sheet knows as `class`.
    pub(crate) fn group(&mut self, class: &str, fill: impl FnOnce(&mut Self)) {
        let _ = write!(self.0, "<div class=\"{class}\">");
        fill(self);
        self.0 += "</div>\n";
    }

    /// The first row holds the headings.
    pub(crate) fn table(&mut self, rows: &[Vec<String>]) {
        self.0 += "<table>";
        for (number, row) in rows.iter().enumerate() {
            self.0 += "<tr>";
            row.iter().for_each(|cell| self.element(if number == 0 { "th" } else { "td" }, cell));
            self.0 += "</tr>";
        }
        self.0 += "</table>\n";
    }

    pub(crate) fn figure(&mut self, caption: &str, legend: &[(&str, Colour)], chart: Svg) {
        self.0 += "<figure><figcaption>";
        self.element("b", caption);
        for &(name, colour) in legend {
            let (red, green, blue) = (colour.0, colour.1, colour.2);
            let _ =
                write!(self.0, "<span><i style=\"background:rgb({red},{green},{blue})\"></i>{}</span>", escape(name));
        }
        self.0 += "</figcaption>";
        match chart {
            Ok(svg) => self.0 += &svg,
            Err(error) => self.element("p", &format!("The chart could not be drawn: {error}")),
        }
        self.0 += "</figure>\n";
    }

    pub(crate) fn finish(self) -> String {
        self.0 + "</body></html>\n"
    }
}
