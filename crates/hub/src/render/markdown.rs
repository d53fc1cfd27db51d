//! Markdown from a model, as HTML that is safe to insert.
//! Nothing is cleaned afterwards: HTML in the source is never passed through, and we write every tag ourselves.

use model::live::COPY_BUTTON_SLOT;
use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TagEnd, html::push_html};
use pulldown_cmark_escape::{escape_href, escape_html};

use super::highlight::highlight;

/// Quotes and lists inside one another. Nobody can read more, and a browser is slow to draw them.
const MAX_DEPTH: usize = 48;
const MAX_HTML_BYTES: usize = 1500 << 10;
/// Highlighted code and tables stay well below this many bytes of HTML for each byte of their source.
const MAX_GROWTH: usize = 16;
const ALWAYS_ALLOWED_BYTES: usize = 16 << 10;

/// Text whose markup would be out of all proportion, such as thousands of `>`, is shown as it was written.
pub fn to_html(markdown: &str) -> String {
    let limit = (ALWAYS_ALLOWED_BYTES + markdown.len() * MAX_GROWTH).min(MAX_HTML_BYTES);
    let as_written = || format!("<p class=\"source\">{}</p>", markdown.replace('&', "&amp;").replace('<', "&lt;"));
    rendered(markdown).filter(|html| html.len() <= limit).unwrap_or_else(as_written)
}

/// `None` if it is nested too deeply.
fn rendered(markdown: &str) -> Option<String> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut depth = 0;
    let mut source = Parser::new_ext(markdown, options).take_while(|event| {
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        depth <= MAX_DEPTH
    });
    let mut link_ends: Vec<&str> = Vec::new();
    let events = std::iter::from_fn(|| {
        Some(match source.next()? {
            Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
            Event::Start(Tag::HtmlBlock) => Event::Html("<p class=\"source\">".into()),
            Event::End(TagEnd::HtmlBlock) => Event::Html("</p>".into()),
            Event::SoftBreak => Event::HardBreak,
            Event::TaskListMarker(done) => Event::Text(if done { "☑ " } else { "☐ " }.into()),
            // Alignment would be an inline style, which the content security policy forbids.
            Event::Start(Tag::Table(columns)) => Event::Start(Tag::Table(vec![Alignment::None; columns.len()])),
            // An image becomes a link, so that nothing remote is loaded unasked.
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let (start, end) = link(&dest_url, link_ends.is_empty());
                link_ends.push(end);
                Event::InlineHtml(start.into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => Event::InlineHtml(link_ends.pop().unwrap_or_default().into()),
            Event::Start(Tag::CodeBlock(kind)) => {
                let code: String = source
                    .by_ref()
                    .map_while(|event| if let Event::Text(text) = event { Some(text.into_string()) } else { None })
                    .collect();
                let info = if let CodeBlockKind::Fenced(info) = &kind { info.as_ref() } else { "" };
                Event::Html(code_block(info.split([' ', ',', ':']).next().unwrap_or_default(), &code).into())
            }
            other => other,
        })
    });
    let mut html = String::new();
    push_html(&mut html, events);
    (depth <= MAX_DEPTH).then_some(html)
}

/// Anything but a web or mail address, such as a file path, is shown and not followed.
fn link(target: &str, may_follow: bool) -> (String, &'static str) {
    let scheme = target.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
    if may_follow && matches!(scheme.as_deref(), Some("http" | "https" | "mailto")) {
        let mut href = String::new();
        let _ = escape_href(&mut href, target);
        (format!("<a href=\"{href}\" target=\"_blank\" rel=\"noopener noreferrer\">"), "</a>")
    } else {
        (format!("<span class=\"path\" title=\"{}\">", escaped(target)), "</span>")
    }
}

fn code_block(language: &str, code: &str) -> String {
    let (label, code) = (escaped(language), highlight(language, code).unwrap_or_else(|| escaped(code)));
    format!(
        "<div class=\"code\"><div class=\"code-bar\"><span>{label}</span>{COPY_BUTTON_SLOT}</div><pre tabindex=\"0\"><code>{code}</code></pre></div>"
    )
}

pub fn escaped(text: &str) -> String {
    let mut html = String::new();
    // Writing to a string cannot fail.
    let _ = escape_html(&mut html, text);
    html
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_scripts_and_remote_images_stay_text() {
        let html = to_html(
            "<script>alert(1)</script>\n\na <img src=x onerror=y> [b](javascript:alert(1)) ![c](https://x.test/p.png)\n\n\
             [d](<x\" onclick=\"y>)\n\n```\"><b>\n</code><i>\n```\n\n|a|\n|:-:|\n|b|",
        );
        for unsafe_part in ["<script", "<img", "href=\"javascript", "\" onclick", "<b>", "<i>", "style="] {
            assert!(!html.contains(unsafe_part), "{unsafe_part} in {html}");
        }
        assert!(html.contains("&lt;script&gt;alert(1)") && html.contains("<a href=\"https://x.test/p.png\""), "{html}");
    }

    #[test]
    fn code_is_highlighted_and_text_after_it_stays() {
        let html = to_html("```ts\nconst a = \"b\"; // c\n```\nafter");
        for part in ["class=\"hl-k\">const<", "class=\"hl-s\">&quot;b&quot;<", "class=\"hl-c\">// c", "<p>after</p>"] {
            assert!(html.contains(part), "{part} not in {html}");
        }
    }

    #[test]
    fn fuzzing_markdown_never_gives_a_script_or_an_image() {
        let samples = [
            "# A <b>\n\n[a](https://b \"c\") ![d](e) <https://f>\n\n```js\nlet a = \"</code>\";\n```\n\n| g |\n|:-:|\n| <img src=x> |\n\n- [x] h",
        ];
        testkit::fuzz::cases(|fuzz| {
            let html = to_html(&fuzz.text(&samples));
            assert!(!["<script", "<img", "<b>", "href=\"javascript"].iter().any(|it| html.contains(it)), "{html}");
        });
    }
}
