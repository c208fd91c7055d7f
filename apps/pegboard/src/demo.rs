//! A small built-in server, for trying Pegboard with nothing else installed.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::server::{Annotations, Context, Server, Tool, ToolError, TypedTool};
use crate::{Progress, ServerSpec, ToolResult, json};

const SKILL: &str = "\
---
name: reduce-fraction
description: Reduce a fraction to its lowest terms. Use when asked to simplify a fraction or a ratio.
---
1. Call `factorize` on the numerator, and on the denominator.
2. Strike out each factor that both have, once for each time that both have it.
3. Multiply what is left on each side. A side with nothing left is 1.

See example.md.
";

/// The server `demo`. Its tools compute, and touch nothing. It has one skill.
pub fn server() -> ServerSpec {
    let skills = crate::adapters::MemorySkills::new();
    skills.write("reduce-fraction", "SKILL.md", SKILL);
    skills.write(
        "reduce-fraction",
        "example.md",
        "84/126 = (2 × 2 × 3 × 7) / (2 × 3 × 3 × 7) = 2/3\n",
    );
    let tools = Server::new()
        .skills(skills)
        .tool(pure(TypedTool::new("add", "Add two numbers and return their sum", add)))
        .tool(pure(TypedTool::new(
            "count_words",
            "Count the words, lines and characters in a text",
            count_words,
        )))
        .tool(pure(TypedTool::new(
            "sort_lines",
            "Sort the lines of a text alphabetically",
            sort_lines,
        )))
        .tool(pure(TypedTool::new(
            "convert_temperature",
            "Convert a temperature between Celsius, Fahrenheit and Kelvin",
            convert_temperature,
        )))
        .tool(pure(TypedTool::new(
            "factorize",
            "Find the prime factors of a whole number",
            factorize,
        )));
    ServerSpec::in_process("demo", tools)
        .source("built in")
        .description("Arithmetic, units and text")
}

fn pure(tool: TypedTool) -> impl Tool {
    tool.annotated(Annotations::default().read_only(true).open_world(false))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Add {
    /// The first number
    a: f64,
    /// The second number
    b: f64,
}

async fn add(Add { a, b }: Add, _: Context) -> Result<String, ToolError> {
    Ok((a + b).to_string())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CountWords {
    /// The text to measure
    text: String,
}

async fn count_words(CountWords { text }: CountWords, _: Context) -> Result<ToolResult, ToolError> {
    let (words, lines, characters) =
        (text.split_whitespace().count(), text.lines().count(), text.chars().count());
    Ok(ToolResult::from_structured(
        &json!({ "words": words, "lines": lines, "characters": characters }),
    )?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SortLines {
    /// The lines to sort
    text: String,
    /// Whether to drop repeated lines
    #[serde(default)]
    unique: bool,
}

async fn sort_lines(
    SortLines { text, unique }: SortLines,
    _: Context,
) -> Result<String, ToolError> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_by_cached_key(|line| (line.to_lowercase(), *line));
    if unique {
        lines.dedup();
    }
    Ok(lines.join("\n"))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ConvertTemperature {
    /// The temperature
    value: f64,
    /// The scale that it is in
    from: Scale,
    /// The scale to give it in
    to: Scale,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scale {
    Celsius,
    Fahrenheit,
    Kelvin,
}

impl Scale {
    /// Its degrees in one kelvin, and its reading at absolute zero.
    fn calibration(self) -> (f64, f64) {
        match self {
            Self::Celsius => (1.0, -273.15),
            Self::Fahrenheit => (1.8, -459.67),
            Self::Kelvin => (1.0, 0.0),
        }
    }
}

async fn convert_temperature(input: ConvertTemperature, _: Context) -> Result<String, ToolError> {
    let ((from_step, from_zero), (to_step, to_zero)) =
        (input.from.calibration(), input.to.calibration());
    let kelvin = (input.value - from_zero) / from_step;
    if kelvin < 0.0 {
        return Err("That is colder than absolute zero".into());
    }
    // Rounding hides binary fractions, and adding zero turns -0 into 0.
    Ok((((kelvin * to_step + to_zero) * 1e6).round() / 1e6 + 0.0).to_string())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Factorize {
    /// The number, from 2 to a trillion
    #[schemars(range(min = 2, max = 1_000_000_000_000_u64))]
    number: u64,
}

async fn factorize(Factorize { number }: Factorize, context: Context) -> Result<String, ToolError> {
    let mut factors = Vec::new();
    let mut rest = number;
    let mut divisor = 2;
    while rest > 1 {
        if divisor * divisor > rest {
            divisor = rest;
        }
        if rest.is_multiple_of(divisor) {
            rest /= divisor;
            factors.push(divisor.to_string());
            context.progress(
                Progress::new(factors.len() as f64).with_message(format!("found {divisor}")),
            );
        } else {
            divisor += 1;
        }
    }
    Ok(factors.join(" × "))
}
