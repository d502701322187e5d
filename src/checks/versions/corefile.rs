//! The plugins and options of a Corefile, as kubeadm's migration sees them. CoreDNS is cleverer.

use std::collections::{BTreeMap, BTreeSet};

/// Each plugin of any server block, with the options in its own blocks.
pub fn plugins(corefile: &str) -> BTreeMap<String, BTreeSet<String>> {
    let mut plugins = BTreeMap::<_, BTreeSet<_>>::new();
    let (mut depth, mut plugin) = (0, String::new());
    for line in lines(corefile) {
        // After a name all is an argument up to the next `{`, even a `}`.
        let mut is_argument = false;
        for word in line {
            match word.as_str() {
                "{" => (depth, is_argument) = (depth + 1, false),
                _ if is_argument => {}
                "}" => depth -= 1,
                _ => {
                    is_argument = true;
                    if depth == 1 {
                        plugins.entry(word.clone()).or_default();
                        plugin = word;
                    } else if depth == 2 {
                        plugins.entry(plugin.clone()).or_default().insert(word);
                    }
                }
            }
        }
    }
    plugins
}

/// The words of each line, without comments. A quoted word may span lines.
fn lines(text: &str) -> Vec<Vec<String>> {
    let (mut lines, mut line) = (vec![], vec![]);
    let mut rest = text.trim_start_matches('\u{feff}').chars().peekable();
    while let Some(first) = rest.next() {
        match first {
            '\n' => lines.push(std::mem::take(&mut line)),
            '#' => while rest.next_if(|next| *next != '\n').is_some() {},
            '"' => {
                let mut word = String::new();
                while let Some(next) = rest.next().filter(|next| *next != '"') {
                    word.extend(if next == '\\' {
                        rest.next()
                    } else {
                        Some(next)
                    });
                }
                line.push(word);
            }
            _ if first.is_whitespace() => {}
            _ => {
                let more = std::iter::from_fn(|| {
                    rest.next_if(|next| !next.is_whitespace() && *next != '#')
                });
                line.push([first].into_iter().chain(more).collect());
            }
        }
    }
    lines.push(line);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_word_at_each_depth_is_a_name() {
        for (corefile, expected) in [
            (
                ".:53 {\n errors\n health {\n lameduck 5s\n }\n}",
                "errors() health(lameduck)",
            ),
            (
                "a {\r\n cache {\r\n denial 1\r\n }\r\n}\r\nb {\n cache {\n success 1\n }\n}",
                "cache(denial success)",
            ),
            (". {\n # template {\n log#s {\n}", "log()"),
            (". {\n log \"a \\\" {\n b\" c\n loop\n}", "log() loop()"),
            (". {\n forward . {$UPSTREAM}\n loop\n}", "forward() loop()"),
            (". {\n a {\n b {\n c\n }\n }\n}", "a(b)"),
            (
                ". {\n health { lameduck 5s }\n ready\n}",
                "health(lameduck ready)",
            ),
            ("import other\n. {\n import more\n}", "import()"),
            ("} } a \"", ""),
        ] {
            let found: Vec<_> = plugins(corefile)
                .into_iter()
                .map(|(name, options)| format!("{name}({})", Vec::from_iter(options).join(" ")))
                .collect();
            assert_eq!(found.join(" "), expected, "{corefile}");
        }
    }
}
