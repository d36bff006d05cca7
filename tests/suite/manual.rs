//! Runs the examples of `README.md` and `docs/`, and checks their links.
//!
//! Each page runs in its own temporary directory, which has copies of [`INPUT_DIRECTORIES`].
//!
//! | Code block | Test |
//! |---|---|
//! | `mlir` | It is saved under the name in its first line, `// NAME.mlir`, and a later command must use that file |
//! | `console` | Each `$ COMMAND` must print the lines below it, where `...` matches any text. It must exit with 1 if they start with `error`, and otherwise with 0 |
//! | `sh` | Each line must exit with 0, unless it is in [`EXTERNAL_COMMANDS`] |
//! | `rust` | `src/lib.rs` must include the page, which makes the block a doctest |
//! | Any block that starts with `// From PATH` | The rest must occur in that file, apart from whitespace and `...` |
//! | `text` | It is a diagram, and allowed only in [`PAGES_WITH_DIAGRAMS`] |

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const INPUT_DIRECTORIES: [&str; 4] = ["examples", "shaders", "tests/binaries", "tests/programs"];

const PAGES_WITH_DIAGRAMS: [&str; 1] = ["docs/architecture.md"];

/// Commands that build, install, serve or open a window. Each row has the command's prefix, a file with which CI
/// covers it, and the text in that file that does so.
const EXTERNAL_COMMANDS: [(&str, &str, &str); 9] = [
    ("cargo install --locked --path .", "scripts/check-install", "cargo install --locked --root from-archive --path"),
    ("cargo new first", "scripts/check-install", "cargo new"),
    ("cargo add lanemap", "scripts/check-install", "cargo add"),
    ("cp PATH/TO/lanemap/examples/start.rs", "scripts/check-install", "examples/start.rs src/main.rs"),
    // This covers the command with `--screenshot`. CI does not open the window.
    ("cargo run --release -p lanemap-viewer", "viewer/tests/viewer/command.rs", "--screenshot"),
    ("cargo run --release", "scripts/check-install", "cargo run --release"),
    ("scripts/test", ".ci/run", "scripts/test\n"),
    ("scripts/build-web", "scripts/test-browser", "scripts/build-web"),
    // The browser tests serve the same directories from Node.js.
    ("python3 -m http.server", "tests/browser/chromium.mjs", "createServer"),
];

struct Page {
    path: PathBuf,
    /// The lines outside code blocks.
    prose: Vec<String>,
    blocks: Vec<CodeBlock>,
}

struct CodeBlock {
    line_number: usize,
    language: String,
    text: String,
}

fn read_file(path: impl AsRef<Path>) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

fn parse_page(path: &Path) -> Page {
    let text = read_file(path);
    let mut page = Page { path: path.into(), prose: Vec::new(), blocks: Vec::new() };
    let mut lines = (1..).zip(text.lines());
    while let Some((line_number, line)) = lines.next() {
        let Some((indent, language)) = line.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) else {
            page.prose.push(line.into());
            continue;
        };
        let body = lines.by_ref().map(|(_, line)| line).take_while(|line| line.trim() != "```");
        let text = body.map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line))).collect();
        page.blocks.push(CodeBlock { line_number, language: language.into(), text });
    }
    page
}

fn load_pages() -> Vec<Page> {
    let mut paths: Vec<PathBuf> = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.extend(["README.md", "CHANGELOG.md"].map(PathBuf::from));
    paths.sort();
    paths.iter().map(|path| parse_page(path)).collect()
}

fn copy_directory(source: &Path, destination: &Path) {
    fs::create_dir_all(destination).unwrap();
    for entry in fs::read_dir(source).unwrap().map(Result::unwrap) {
        let copy = destination.join(entry.file_name());
        if entry.path().is_dir() {
            copy_directory(&entry.path(), &copy);
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

/// Whether `text` equals `pattern`, in which `...` matches any text.
fn matches_pattern(text: &str, pattern: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once("...") else { return text == pattern };
    let (middle, suffix) = rest.rsplit_once("...").unwrap_or(("", rest));
    let inner = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    inner.and_then(|inner| middle.split("...").try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Runs `command` in a shell. `expected_output` is a pattern for standard output and standard error together.
fn run_command(command: &str, expected_output: &str, directory: &Path) -> Result<(), String> {
    let binary_directory = Path::new(env!("CARGO_BIN_EXE_lanemap")).parent().unwrap();
    let search_path = format!("{}:{}", binary_directory.display(), std::env::var("PATH").unwrap());
    let result = Command::new("bash")
        .args(["-o", "pipefail", "-c", &format!("exec 2>&1; {command}")])
        .env("PATH", search_path)
        .current_dir(directory)
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&result.stdout);
    let expected_status = i32::from(expected_output.starts_with("error"));
    if result.status.code() == Some(expected_status) && matches_pattern(output.trim_end(), expected_output.trim_end()) {
        return Ok(());
    }
    Err(format!(
        "`{command}` ended with {} and printed\n{output}\nexpected status {expected_status} and\n{expected_output}",
        result.status
    ))
}

fn run_console_block(text: &str, directory: &Path) -> Result<(), String> {
    let transcript = text.strip_prefix("$ ").ok_or("a console block must start with `$ `")?;
    transcript.split("\n$ ").try_for_each(|entry| {
        let (command, expected_output) = entry.split_once('\n').unwrap_or((entry, ""));
        run_command(command, expected_output, directory)
    })
}

/// Returns the index of `command` in [`EXTERNAL_COMMANDS`].
fn find_external_command(command: &str) -> Option<usize> {
    EXTERNAL_COMMANDS.iter().position(|(prefix, ..)| format!("{command} ").starts_with(&format!("{prefix} ")))
}

fn run_shell_block(text: &str, directory: &Path) -> Result<(), String> {
    let mut commands = text.lines().filter(|command| find_external_command(command).is_none());
    commands.try_for_each(|command| match command.starts_with("lanemap ") {
        true => run_command(command, "...", directory),
        false => Err(format!("`{command}` is not a lanemap command, and is not in EXTERNAL_COMMANDS")),
    })
}

fn save_mlir_block(text: &str, later_blocks: &[CodeBlock], directory: &Path) -> Result<(), String> {
    let file_name = text.lines().next().and_then(|line| line.strip_prefix("// "));
    let file_name = file_name.filter(|name| name.ends_with(".mlir")).ok_or("the first line must be `// NAME.mlir`")?;
    fs::write(directory.join(file_name), text).unwrap();
    let mut later_lines = later_blocks.iter().flat_map(|block| block.text.lines());
    let is_used = later_lines.any(|line| line.starts_with("$ lanemap ") && line.contains(file_name));
    is_used.then_some(()).ok_or(format!("no later console block runs lanemap on {file_name}"))
}

fn check_excerpt(path: &str, excerpt: &str) -> Result<(), String> {
    let remove_whitespace = |text: &str| text.split_whitespace().collect::<String>();
    let pattern = format!("...{}...", remove_whitespace(excerpt));
    let is_found = matches_pattern(&remove_whitespace(&read_file(path)), &pattern);
    is_found.then_some(()).ok_or(format!("{path} does not contain this excerpt"))
}

fn check_block(page: &Page, block_index: usize, directory: &Path) -> Result<(), String> {
    let CodeBlock { language, text, .. } = &page.blocks[block_index];
    if let Some((path, excerpt)) = text.strip_prefix("// From ").and_then(|text| text.split_once('\n')) {
        return check_excerpt(path, excerpt);
    }
    let page_path = page.path.to_str().unwrap();
    match language.as_str() {
        "console" => run_console_block(text, directory),
        "sh" => run_shell_block(text, directory),
        "mlir" => save_mlir_block(text, &page.blocks[block_index + 1..], directory),
        "rust" if read_file("src/lib.rs").contains(&format!("include_str!(\"../{page_path}\")")) => Ok(()),
        "text" if PAGES_WITH_DIAGRAMS.contains(&page_path) => Ok(()),
        _ => Err(format!("nothing tests this `{language}` block; see the table in {}", file!())),
    }
}

/// Returns the anchors that GitHub generates for the page's headings.
fn list_anchors(page: &Page) -> Vec<String> {
    let headings = page.prose.iter().filter_map(|line| line.strip_prefix('#'));
    let to_anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.chars().filter(|&character| character.is_alphanumeric() || "-_".contains(character)).collect()
    };
    headings.map(to_anchor).collect()
}

fn list_relative_links(page: &Page) -> impl Iterator<Item = &str> {
    // Splitting at backticks leaves inline code at the odd indices.
    let outside_code = page.prose.iter().flat_map(|line| line.split('`').step_by(2));
    let links = outside_code.flat_map(|text| text.split("](").skip(1)).filter_map(|rest| rest.split(')').next());
    links.filter(|link| !link.contains("://"))
}

fn is_valid_link(page: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').map_or((link, None), |(file, anchor)| (file, Some(anchor)));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name("").join(file) };
    path.exists() && anchor.is_none_or(|anchor| list_anchors(&parse_page(&path)).iter().any(|name| name == anchor))
}

#[test]
fn examples_print_the_documented_output() {
    let mut failures = Vec::new();
    for page in load_pages().iter().filter(|page| !page.blocks.is_empty()) {
        let directory = tempfile::tempdir().unwrap();
        for input_directory in INPUT_DIRECTORIES {
            copy_directory(Path::new(input_directory), &directory.path().join(input_directory));
        }
        for (block_index, block) in page.blocks.iter().enumerate() {
            if let Err(message) = check_block(page, block_index, directory.path()) {
                failures.push(format!("{}:{}: {message}", page.path.display(), block.line_number));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn external_commands_are_documented_and_covered_by_ci() {
    let pages = load_pages();
    let shell_blocks = pages.iter().flat_map(|page| &page.blocks).filter(|block| block.language == "sh");
    let documented: Vec<usize> =
        shell_blocks.flat_map(|block| block.text.lines()).filter_map(find_external_command).collect();
    for (index, (prefix, file, covering_text)) in EXTERNAL_COMMANDS.into_iter().enumerate() {
        assert!(documented.contains(&index), "no page has the command `{prefix}`");
        assert!(read_file(file).contains(covering_text), "{file} does not cover `{prefix}`");
    }
}

#[test]
fn relative_links_resolve() {
    let mut broken_links = Vec::new();
    for page in &load_pages() {
        let links = list_relative_links(page).filter(|link| !is_valid_link(page, link));
        broken_links.extend(links.map(|link| format!("{}: {link}", page.path.display())));
    }
    assert!(broken_links.is_empty(), "broken links: {broken_links:#?}");
}

#[test]
fn readme_links_to_every_page() {
    let readme = parse_page(Path::new("README.md"));
    for page in load_pages().iter().filter(|page| page.path != readme.path) {
        assert!(list_relative_links(&readme).any(|link| page.path == Path::new(link)), "{}", page.path.display());
    }
}

#[test]
fn incorrect_examples_and_links_are_detected() {
    let directory = tempfile::tempdir().unwrap();
    let passes = |transcript: &str| run_console_block(transcript, directory.path()).is_ok();
    assert!(passes("$ seq 4\n1\n...\n4\n$ true\n"));
    assert!(!passes("$ seq 4\n1\n...\n3\n"));
    assert!(!passes("$ seq 4\n...3...2...\n"));
    assert!(!passes("$ true\n$ echo unexpected\n"));
    assert!(!passes("$ false\n"));
    assert!(!passes("$ echo error\nerror\n"));

    let readme = parse_page(Path::new("README.md"));
    assert!(is_valid_link(&readme, "#limits") && is_valid_link(&readme, "docs/limits.md#not-supported"));
    assert!(!is_valid_link(&readme, "docs/missing.md") && !is_valid_link(&readme, "docs/limits.md#missing"));
}
