//! A choice as code for the official SDKs. Both languages derive the same keys.
//!
//! A user's text gets into the code only as a JSON string, which both languages read, or as a
//! [`slug`].

use serde_json::json;

use super::Recipe;
use super::choice::{Choice, Part};
use crate::scenario::{Breakpoint, Config, KeyStrategy, Load};
use crate::units::{Auto, Limit};

/// What differs between the languages.
struct Language {
    is_python: bool,
    opening: &'static str,
    digest: &'static str,
    /// With a place for the comment, the name, the parameters and the fields.
    function: &'static str,
}

const PYTHON: Language = Language {
    is_python: true,
    opening: "from openai import OpenAI\n\
              from openai.types.responses import Response, ResponseInputParam\n\n\
              client = OpenAI()\n",
    digest: "\ndef digest(text: str) -> int:\n    return int(sha256(text.encode()).hexdigest()[:12], 16)\n",
    function: "\n$COMMENTdef $NAME($PARAMETERS) -> Response:\n    return client.responses.create(\n$FIELDS    )\n",
};

const TYPESCRIPT: Language = Language {
    is_python: false,
    opening: "import OpenAI from \"openai\";\n\nconst client = new OpenAI();\n",
    digest: "const digest = (text: string) =>\n  \
             parseInt(createHash(\"sha256\").update(text).digest(\"hex\").slice(0, 12), 16);\n",
    function: "\n$COMMENTexport function $NAME($PARAMETERS) {\n  return client.responses.create({\n$FIELDS  });\n}\n",
};

pub(super) fn of(choice: &Choice, config: &Config) -> Recipe {
    Recipe { python: PYTHON.module(choice, config), typescript: TYPESCRIPT.module(choice, config) }
}

impl Language {
    fn pick<T>(&self, python: T, typescript: T) -> T {
        if self.is_python { python } else { typescript }
    }

    fn module(&self, choice: &Choice, config: &Config) -> String {
        let mut functions = String::new();
        for (index, (part, load)) in choice.parts.iter().zip(&config.loads).enumerate() {
            let suffix = if config.loads.len() > 1 { (index + 1).to_string() } else { String::new() };
            functions += &self.function(&format!("ask{suffix}"), part, load, config, false);
            if part.keep_alive != Limit::None {
                functions += &self.function(&format!("ping{suffix}"), part, load, config, true);
            }
        }
        let import =
            self.pick("from hashlib import sha256\n\n", "import { createHash } from \"node:crypto\";\n");
        let [import, digest] =
            [import, self.digest].map(|text| if functions.contains("digest(") { text } else { "" });
        [import, self.opening, digest, &functions].concat()
    }

    fn function(&self, name: &str, part: &Part, load: &Load, config: &Config, is_ping: bool) -> String {
        let marks_prefix = config.model.breakpoints && part.breakpoints.contains(&Breakpoint::Prefix);
        let (key, ids) = self.key(part, load);
        let mut parameters = vec![
            if marks_prefix {
                self.pick("shared: list[str]", "shared: string[]")
            } else {
                self.pick("prefix: str", "prefix: string")
            },
            self.pick("messages: ResponseInputParam", "messages: OpenAI.Responses.ResponseInput"),
        ];
        parameters.extend(ids);
        let content = match marks_prefix {
            false => "prefix",
            true => self.pick(
                "[\n            {\"type\": \"input_text\", \"text\": text, \"prompt_cache_breakpoint\": {\"mode\": \"explicit\"}}\n            \
                 for text in shared\n        ]",
                "shared.map((text) => (\n      { type: \"input_text\", text, prompt_cache_breakpoint: { mode: \"explicit\" } }\n    ))",
            ),
        };
        let input = self.pick(
            format!("[{{\"role\": \"developer\", \"content\": {content}}}, *messages]"),
            format!("[{{ role: \"developer\", content: {content} }}, ...messages]"),
        );
        let mode = if part.breakpoints.contains(&Breakpoint::Last) { "implicit" } else { "explicit" };
        let retention = json!(part.retention).to_string();
        let options = self.pick(
            format!("{{\"mode\": \"{mode}\", \"ttl\": {retention}}}"),
            format!("{{ mode: \"{mode}\", ttl: {retention} }}"),
        );
        let mut fields = vec![
            ("model", json!(config.model.name()).to_string()),
            ("input", input),
            ("prompt_cache_key", key),
        ];
        fields.push(if config.model.breakpoints {
            ("prompt_cache_options", options)
        } else {
            ("prompt_cache_retention", retention)
        });
        // The API takes no lower cap.
        fields.extend(is_ping.then(|| ("max_output_tokens", "16".to_owned())));
        let line = |(name, value): &(&str, String)| {
            self.pick(format!("        {name}={value},\n"), format!("    {name}: {value},\n"))
        };

        let comments = comments(part, load, config, is_ping);
        let comments: String =
            comments.iter().map(|text| format!("{} {text}\n", self.pick("#", "//"))).collect();
        let parameters = match parameters.join(", ") {
            list if list.len() > 75 && self.is_python => format!("\n    {list}\n"),
            list if list.len() > 75 => format!("\n  {list},\n"),
            list => list,
        };
        let places = [("$NAME", name), ("$PARAMETERS", &parameters), ("$COMMENT", &comments)];
        let text =
            places.iter().fold(self.function.to_owned(), |text, (place, with)| text.replace(place, with));
        text.replace("$FIELDS", &fields.iter().map(line).collect::<String>())
    }

    /// An expression for the key, of at most 64 characters, and the parameters that it needs.
    fn key(&self, part: &Part, load: &Load) -> (String, Vec<&'static str>) {
        let workload = &load.workload;
        if part.key == KeyStrategy::Logged {
            return ("key".to_owned(), vec![self.pick("key: str", "key: string")]);
        }
        // Workloads that share a prefix share its keys, unless they are in different groups.
        let mut key = slug(workload.prefix.as_ref().unwrap_or(&workload.name));
        key.extend((load.key_group > 0).then(|| format!("-g{}", load.key_group)));
        let mut parameters = Vec::new();
        let mut add = |python: [&'static str; 2], typescript: [&'static str; 2], tail: String| {
            let [parameter, expression] = self.pick(python, typescript);
            key += &format!("-{}{{digest({expression}){tail}}}", self.pick("", "$"));
            parameters.push(parameter);
        };
        if workload.prefixes > 1 && part.has_buckets() {
            add(["variant: str", "variant"], ["variant: string", "variant"], String::new());
        }
        if part.key == KeyStrategy::Tenant {
            add(["tenant: str", "tenant"], ["tenant: string", "tenant"], String::new());
        }
        let bucket = match part.buckets {
            _ if !part.has_buckets() => Some(String::new()),
            Auto::Is(count) => (count > 1).then(|| format!(" % {count}")),
            Auto::Auto => Some(" % buckets".to_owned()),
        };
        if let Some(bucket) = bucket {
            add(["conversation: str", "conversation"], ["conversation: string", "conversation"], bucket);
        }
        let quoted = match parameters.is_empty() {
            true => format!("\"{key}\""),
            false => self.pick(format!("f\"{key}\""), format!("`{key}`")),
        };
        parameters
            .extend((part.buckets == Auto::Auto).then_some(self.pick("buckets: int", "buckets: number")));
        (quoted, parameters)
    }
}

fn comments(part: &Part, load: &Load, config: &Config, is_ping: bool) -> Vec<String> {
    if let Some(pings) = part.keep_alive.get().filter(|_| is_ping) {
        let (idle, send) = match load.workload.has_turns() || load.trace.is_some() {
            true => ("conversation", "its last prompt"),
            false => ("key", "the prefix and no messages"),
        };
        return vec![format!(
            "Call after each {} that a {idle} is idle, for up to {}, with {send}.",
            pings.every, pings.patience
        )];
    }
    let has_count = part.has_buckets() && part.buckets != Auto::Is(1);
    let comments = [
        (config.loads.len() > 1, format!("For the workload {}.", slug(&load.workload.name))),
        (
            has_count && !load.workload.has_turns(),
            "`conversation` only picks the bucket: any varied id will do.".into(),
        ),
        (
            part.buckets == Auto::Auto,
            "`buckets` is the usual RPM of this variant or tenant over 10, rounded up.".into(),
        ),
        (part.key == KeyStrategy::Logged, "`key` is the one that you send today.".into()),
        (
            part.breakpoints.contains(&Breakpoint::Prefix),
            "`shared` is the text that requests share, in at most three parts, widest first.".into(),
        ),
    ];
    comments.into_iter().filter(|comment| comment.0).map(|comment| comment.1).collect()
}

/// A name as up to 16 lower-case ASCII letters, digits and hyphens.
fn slug(name: &str) -> String {
    let words: Vec<&str> =
        name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let joined: String = words.join("-").to_ascii_lowercase().chars().take(16).collect();
    if joined.is_empty() { "app".to_owned() } else { joined }
}
