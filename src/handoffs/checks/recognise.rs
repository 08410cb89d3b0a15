//! Recognises checks in a command line, through wrappers and task runners.

use serde::{Deserialize, Serialize};

use super::exit_status::{Echo, Propagation, echoes, has_keyword, propagation};
use super::rerun::{FOLDER, selectors};
use super::shell::{self, Operator, Simple};
use crate::redact::pattern::{among, pattern};

/// What a check looks at, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Class {
    /// A script or formatter, which shows only that it runs.
    Trial,
    Build,
    /// A linter or type checker.
    Lint,
    Test,
}

const TEST_TOOLS: &str = "pytest py.test unittest nose2 doctest tox nox behave jest vitest mocha ava tap karma jasmine \
    rspec cucumber phpunit pest paratest behat bats ctest gotestsum ginkgo busted prove shellspec nextest";
const LINT_TOOLS: &str = "ruff flake8 mypy pyright basedpyright pyrefly ty pyre bandit tsc tsgo vue-tsc svelte-check \
    biome standard knip rubocop standardrb brakeman srb phpstan psalm phpcs staticcheck govulncheck gosec revive \
    shellcheck clang-tidy cppcheck detekt luacheck zizmor semgrep vale codespell typos pre-commit prek lefthook \
    py_compile compileall tfsec checkov kubeconform";
const BUILD_TOOLS: &str = "gcc g++ cc c++ clang clang++ rustc javac kotlinc swiftc ghc ninja msbuild webpack \
    sphinx-build pdflatex latexmk";
const FORMATTERS: &str =
    "prettier black isort gofmt gofumpt goimports rustfmt shfmt clang-format stylua dprint swiftformat";
/// Programs whose first arguments name a task.
const RUNNERS: &str = "make gmake just task mise moon mage rake invoke poe hatch pdm pixi rye npm pnpm yarn bun \
    deno turbo nx lerna ng cargo cross go gradle gradlew mvn mvnw ant sbt mill lein dotnet swift xcodebuild mix \
    rebar3 composer artisan rails manage.py bazel bazelisk buck2 pants zig dart flutter cabal stack dune cmake \
    meson nix forge";
/// Programs that run the command in their later arguments.
const WRAPPERS: &str = "env time timeout gtimeout sudo nice nohup stdbuf command exec xargs xvfb-run npx pnpx \
    bunx uv uvx poetry pipenv pipx conda mamba micromamba bundle rbenv asdf direnv dotenv cross-env devbox \
    docker podman docker-compose coverage c8 nyc corepack rustup xcrun rtk do then else if while until ! {";
const INTERPRETERS: &str =
    "python py pypy node tsx ts-node bun deno ruby php perl lua julia Rscript java bash sh zsh pwsh";
/// Programs whose arguments are data, whatever they say.
const NON_CHECKS: &str = "git gh glab jj echo printf cat ls cd pushd mkdir rmdir rm cp mv ln touch find fd grep rg ag \
    sed awk head tail wc sort diff tree which type test [ [[ for chmod open code tee man pip pip3 brew apt \
    apt-get kill pkill pgrep export source du stat file nl tar curl wget jq cut tr less";

/// The checks of a command line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Recognised {
    /// Each check's class, its program, and the arguments that say what it looks at.
    pub(super) checks: Vec<(Class, Vec<String>)>,
    /// Whether the line's exit status may not be that of its checks.
    pub(super) is_masked: bool,
    /// Whether a filter may have dropped the lines that show the result.
    pub(super) is_filtered: bool,
    /// Whether a command that is no check comes after them, and may be what failed.
    pub(super) has_sequel: bool,
    /// After how many lines the output is cut. 0 if any failure may be missing from it.
    pub(super) most_lines: Option<usize>,
    pub(super) echoes: Vec<Echo>,
    /// The files that the line plainly rewrites. Those of a patch or script are not known, and it has one empty name.
    pub(super) edited: Vec<String>,
}

pub(super) fn recognise(line: &str) -> Recognised {
    let mut found = Recognised::default();
    add_line(line, 0, &mut found);
    let writes_files = pattern!(
        r#"\b(?:python[\d.]*|node) +(?:-|<<)(?s:.)*(?:\.write_text\(|writeFileSync\(|open\([^()\n]*, *["'][wa]b?["'])"#
    );
    if writes_files.is_match(line) && !line.contains("/tmp") {
        found.edited.push(String::new());
    }
    found
}

fn add_line(line: &str, depth: usize, found: &mut Recognised) {
    let commands = shell::split(line);
    let (mut has_check, mut is_piped_from_check, mut folder) = (false, false, None);
    // The checks that show neither status nor output, and whether the end of the output speaks for only a part.
    let (mut unseen, mut last_check, mut has_parts, mut in_loop, mut in_group) = (Vec::new(), 0, false, false, false);
    let (earlier_checks, mut is_in_scratch) = (found.checks.len(), false);
    for (index, command) in commands.iter().enumerate() {
        let next = commands.get(index + 1).map_or("", |next| program(&next.words));
        let is_piped_on = command.operator == Operator::Pipe && !among(next, "tail head cat tee");
        in_loop |= has_keyword(command, "for while until") || program(&command.words) == "xargs";
        in_group |= has_keyword(command, "{") || command.depth > 0;
        if let [cd, to] = &command.words[..]
            && cd == "cd"
        {
            is_in_scratch = is_scratch(to) || to.starts_with('$') && line.contains("mktemp");
        }
        found.edited.extend(edited_files(command).into_iter().filter(|path| !is_in_scratch || path.starts_with('/')));
        if !has_check && program(&command.words) == "tee" {
            found.edited.extend(command.words[1..].iter().filter(|word| is_project_path(word)).cloned());
        }
        let script = command.words.array_windows().find(|[flag, _]| pattern!(r"\A-[a-z]{0,4}c\z").is_match(flag));
        let known = found.checks.len();
        match script.filter(|_| depth < 2 && command.words.iter().any(|word| among(base_name(word), "bash sh zsh"))) {
            Some([_, script]) => add_line(script, depth + 1, found),
            None => found.checks.extend(classify(&command.words[..command.words.len().min(48)])),
        }
        let is_check = found.checks.len() > known;
        has_check |= is_check;
        found.has_sequel = has_check && !is_check && !among(program(&command.words), "echo exit tail head tee cat");
        if let [cd, to] = &command.words[..]
            && cd == "cd"
        {
            folder = to.trim_end_matches('/').rsplit('/').next().filter(|name| !name.contains(['$', '.', '~']));
        }
        if is_check {
            if let Some(name) = folder {
                found.checks[known..].iter_mut().for_each(|(_, words)| words.push(format!("{FOLDER}{name}")));
            }
            // Each check reads the whole line, so only so many are followed.
            let propagation = if known < 16 { propagation(&commands, index) } else { Propagation::Hidden };
            let is_hidden = propagation != Propagation::Reported || ignores_failures(&command.words);
            if is_hidden && (!command.writes.is_empty() || is_piped_on) {
                unseen.push(index);
            }
            last_check = index;
            has_parts |= in_loop
                || keeps_going(&command.words)
                || found.checks.len() > 1 + if in_group { earlier_checks } else { known };
            found.is_masked |= is_hidden;
            found.is_filtered |= propagation == Propagation::Lost;
            if known < 16 && propagation != Propagation::Lost {
                found.echoes.extend(echoes(&commands[index..]));
            }
        } else if is_piped_from_check && drops_failures(&command.words) {
            found.cut_at(0);
        } else if is_piped_from_check && program(&command.words) == "head" {
            // A compiler's errors come first, so lines that later commands print do not count against it.
            if index + 1 == commands.len() || found.checks.last().is_some_and(|(class, _)| *class > Class::Build) {
                found.cut_at(line_count(&command.words));
            }
        } else if has_parts && program(&command.words) == "tail" {
            // Clients trim the blank lines at either end.
            found.cut_at(line_count(&command.words).saturating_sub(2));
        }
        is_piped_from_check = (is_check || is_piped_from_check) && command.operator == Operator::Pipe;
        found.is_filtered |=
            has_check && (is_piped_on || command.operator == Operator::Background || !command.writes.is_empty());
    }
    // One check's pass says nothing of another, unless it ran only because that one passed.
    let is_implied = |at| at < last_check && commands[at..last_check].iter().all(|next| next.operator == Operator::And);
    if (in_loop || found.checks.len() > 1) && !unseen.into_iter().all(is_implied) {
        found.cut_at(0);
    }
}

impl Recognised {
    fn cut_at(&mut self, lines: usize) {
        self.most_lines = Some(self.most_lines.map_or(lines, |most| most.min(lines)));
    }
}

/// How many lines `head` or `tail` keeps.
fn line_count(words: &[String]) -> usize {
    words
        .iter()
        .find_map(|word| word.trim_start_matches("--lines=").trim_start_matches(['-', 'n']).parse().ok())
        .unwrap_or(10)
}

/// Whether a check is told to end well whatever it finds.
fn ignores_failures(words: &[String]) -> bool {
    let flags = pattern!(
        r"--exit-zero|--fail-never|exit-code[= ]0|(?i:failure\.?ignore)|\bg?make .*(?:\B-[ks]*i[ks]*|--ignore-errors)\b"
    );
    flags.is_match(&words.join(" "))
}

/// Whether a check reports on each of its parts, and goes on after one has failed.
fn keeps_going(words: &[String]) -> bool {
    let flags =
        pattern!(r"--(?:no-fail-fast|keep-going|no-bail|continue|workspaces)\b|\bgo test .*\.\.\.|\bg?make .*\B-s?k");
    flags.is_match(&words.join(" ")) || ignores_failures(words)
}

/// Whether a command is a search that lets a pass through, and may not let a failure.
fn drops_failures(words: &[String]) -> bool {
    let arguments = words.get(1..).unwrap_or_default().join(" ");
    let names_failure = pattern!(r"(?i)fail|error").is_match(&arguments);
    let is_inverted = pattern!(r"(?:^| )-\w*v").is_match(&arguments);
    among(program(words), "grep egrep rg")
        && if is_inverted { names_failure } else { !names_failure && pattern!(r"(?i)\bok\b|pass").is_match(&arguments) }
}

fn base_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let name = name.split(['@', ':']).next().unwrap_or(name);
    let name = [".exe", ".cmd", ".bat"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    if name.starts_with("python") { name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') } else { name }
}

pub(super) fn program(words: &[String]) -> &str {
    words.first().map_or("", |word| base_name(word))
}

fn edited_files(command: &Simple) -> Vec<String> {
    let Simple { words, writes, .. } = command;
    let is_in_place = || words.iter().any(|word| word.starts_with("-i") || among(word, "-pi -0pi --in-place"));
    let paths = match program(words) {
        "sed" | "perl" if is_in_place() => &words[words.len() - 1..],
        "cat" | "echo" | "printf" => writes,
        "git" if words.get(1).is_some_and(|word| word == "apply") && !words.iter().any(|word| word == "--check") => {
            return vec![String::new()];
        }
        "patch" => return vec![String::new()],
        _ => &[],
    };
    paths.iter().filter(|path| is_project_path(path)).cloned().collect()
}

fn is_project_path(word: &str) -> bool {
    !word.starts_with(['$', '~', '-']) && !is_scratch(word)
}

/// Whether a path lies in one of the system's temporary folders, or is a device.
pub(crate) fn is_scratch(path: &str) -> bool {
    ["/tmp/", "/private/", "/var/folders/", "/var/tmp/", "/dev/"].iter().any(|folder| path.starts_with(folder))
        || path.contains("/AppData/Local/Temp/")
}

/// Whether neither program can stand in for the other: two linters, or the tools of two languages.
pub(super) fn are_unrelated(one: &str, other: &str) -> bool {
    const LANGUAGES: [&str; 5] = [
        "pytest unittest tox nox ruff flake8 mypy pyright manage.py",
        "npm pnpm yarn bun deno jest vitest mocha playwright tsc eslint biome",
        "cargo",
        "go golangci-lint",
        "gradle gradlew mvn mvnw",
    ];
    let language = |name| LANGUAGES.iter().position(|tools| among(name, tools));
    let is_linter = |name| known_tool(name) == Some(Class::Lint) && !among(name, "pre-commit prek lefthook");
    one != other
        && (is_linter(one) && is_linter(other) || language(one).zip(language(other)).is_some_and(|(a, b)| a != b))
}

/// What the name of a task or script says that it does, as in `test:unit` or `run-lint.sh`.
fn class_of_name(name: &str) -> Option<Class> {
    let classes = name.split(|c: char| !c.is_ascii_alphanumeric()).map(|word| match word {
        _ if among(word, "test tests spec specs e2e smoke nextest verify ci coverage cov runtests runtest pytest") => {
            Some(Class::Test)
        }
        _ if word.ends_with("Test") || word.starts_with("test") && word[4..].starts_with(char::is_uppercase) => {
            Some(Class::Test)
        }
        _ if among(word, "check checks typecheck types tsc vet clippy analyze validate credo dialyzer precommit") => {
            Some(Class::Lint)
        }
        _ if word.ends_with("lint") || word.starts_with("lint") || word.ends_with("Check") => Some(Class::Lint),
        _ if among(word, "build package") || word.starts_with("compile") || word.starts_with("assemble") => {
            Some(Class::Build)
        }
        _ if among(word, "fmt format") => Some(Class::Trial),
        _ => None,
    });
    classes.flatten().max()
}

fn classify(words: &[String]) -> Option<(Class, Vec<String>)> {
    let words = &words[words.iter().position(|word| !word.contains('=') || word.starts_with('-'))?..];
    let name = program(words);
    // Most commands only look at files, and end here.
    if name != "git" && among(name, NON_CHECKS)
        || words.iter().any(|word| matches!(word.as_str(), "--version" | "--help" | "--list" | "--collect-only"))
    {
        return None;
    }
    let is_wrapper = among(name, WRAPPERS)
        || among(name, RUNNERS) && words.iter().take(4).any(|word| among(word, "exec x dlx -- -c"));
    let wrapped = || {
        let mut later = (1..words.len()).take_while(|&at| {
            !among(&words[at], "install add remove pip sync pull logs -v") || words[at] == "-v" && name != "command"
        });
        let is_non_check = |at: usize| among(&words[at], NON_CHECKS) && words[at] != "test";
        later.find_map(|at| {
            if is_non_check(at) {
                Some(None)
            } else {
                classify_unwrapped(&words[at..], at == 1 || words[at].starts_with("./")).map(Some)
            }
        })?
    };
    let is_docker_build = among(name, "docker podman") && words.get(1).is_some_and(|word| word == "build");
    if !is_wrapper || is_docker_build {
        classify_unwrapped(words, true)
    } else if among(name, RUNNERS) {
        classify_unwrapped(words, true).or_else(wrapped)
    } else {
        wrapped()
    }
}

/// `is_program` is false for a word that may as well be an argument of a wrapper.
fn classify_unwrapped(words: &[String], is_program: bool) -> Option<(Class, Vec<String>)> {
    let (name, arguments) = (program(words), words.get(1..).filter(|_| !words[0].contains('='))?);
    let has = |flags: &str| arguments.iter().any(|word| among(word, flags));
    let operands = || arguments.iter().filter(|word| !word.starts_with('-'));
    let checked = |class| if class == Class::Trial && has("--check --dry-run -l --diff") { Class::Lint } else { class };
    let task = || {
        let tasks = operands()
            .take_while(|word| !among(word, "install i add remove uninstall update get new init info view why which"));
        let named =
            tasks.take(4).filter(|word| !(word.contains(['/', '=']) || name == "npm" && *word == "ci" && !has("run")));
        named.filter_map(|word| known_tool(word).or_else(|| class_of_name(word))).max().map(checked)
    };
    let class = match known_tool(name) {
        _ if name == "git" && has("diff") && has("--check") => Class::Trial,
        _ if among(name, NON_CHECKS) => return None,
        Some(_) if operands().next().is_some_and(|word| among(word, "install init")) => return None,
        Some(class) => checked(class),
        None if among(name, INTERPRETERS) && has("--test") => Class::Test,
        None if among(name, "bash sh zsh php ruby node")
            && has("-n -l -c --check")
            && words.len() == 3
            && !words[2].contains(' ') =>
        {
            Class::Lint
        }
        None if among(name, "npm pnpm") && arguments.first().is_some_and(|word| word == "t") => Class::Test,
        None if among(name, RUNNERS) && task().is_some() => task()?,
        None if among(name, "make gmake") && operands().next().is_none() => Class::Build,
        None if among(name, "go cargo dotnet swift zig") && has("run") => Class::Trial,
        None if among(name, "mvn mvnw") && has("install") => Class::Test,
        None if among(name, INTERPRETERS) => {
            if has("-c -e -r") {
                let asserts = arguments.iter().any(|word| word.contains("assert"));
                return asserts.then(|| (Class::Trial, vec![name.to_owned()]));
            }
            let is_option_value = |at: usize| at > 0 && among(&arguments[at - 1], "-X -W --import --require");
            let script = (0..arguments.len())
                .find(|&at| !arguments[at].starts_with('-') && arguments[at] != "run" && !is_option_value(at))?;
            if let Some(check) = classify_unwrapped(&arguments[script..], true) {
                return Some(check);
            }
            (arguments[script].contains('.') && !has("-m")).then_some(Class::Trial)?
        }
        None if !is_program || among(name, RUNNERS) => return None,
        None => {
            let subcommand =
                arguments.first().filter(|word| among(word, "test check lint build validate verify typecheck"));
            class_of_name(subcommand.map_or(name, String::as_str))?
        }
    };
    Some((class, [name].into_iter().chain(selectors(arguments)).map(str::to_owned).collect()))
}

fn known_tool(name: &str) -> Option<Class> {
    let tables =
        [(TEST_TOOLS, Class::Test), (LINT_TOOLS, Class::Lint), (BUILD_TOOLS, Class::Build), (FORMATTERS, Class::Trial)];
    let listed = tables.into_iter().find(|(tools, _)| among(name, tools)).map(|(_, class)| class);
    listed.or_else(|| (name.ends_with("lint") || name.contains("lint-cli")).then_some(Class::Lint))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class(line: &str) -> Option<Class> {
        recognise(line).checks.iter().map(|(class, _)| *class).max()
    }

    #[test]
    fn checks_are_found_through_wrappers_and_runners() {
        let tests = [
            "CI=1 timeout 60 uv run --with x pytest -q",
            "cd web && pnpm --filter shop test:unit 2>&1 | tail",
            "./gradlew :app:testDebugUnitTest",
            "bundle exec rspec spec/a_spec.rb",
            "docker compose exec app php artisan test",
            "python3.12 -m unittest",
            "python manage.py test",
            "bash -lc 'cargo +nightly nextest run'",
            "nix develop -c mix test",
            "./scripts/run-tests.sh",
            "for n in 1 2; do go test ./... || exit; done",
            "npx playwright test",
            "dotnet test Shop.sln",
            "python -W error -m pytest",
            "npm t",
        ];
        let lints = ["npx tsc --noEmit", "cargo fmt --check", "terraform validate", "golangci-lint run", "sh -n a.sh"];
        let builds = ["make", "cmake --build out && make build", "docker build .", "swift build"];
        for (lines, wanted) in [(&tests[..], Class::Test), (&lints, Class::Lint), (&builds, Class::Build)] {
            lines.iter().for_each(|line| assert_eq!(class(line), Some(wanted), "{line}"));
        }
    }

    #[test]
    fn commands_that_only_mention_a_check_are_none() {
        for line in [
            "git commit -m 'make test pass; pytest'",
            "grep -r pytest tests",
            "cat > a.sh <<'END'\ncargo test\nEND",
            "pip install pytest",
            "uv add --dev ruff",
            "npm ci",
            "npm install jest",
            "command -v pytest",
            "pytest --version",
            "test -f build",
            "xargs grep test",
            "",
        ] {
            assert_eq!(class(line), None, "{line}");
        }
    }

    #[test]
    fn an_exit_status_counts_only_if_it_is_the_checks_own() {
        let own = [
            "pytest 2>&1",
            "ls | head; pytest && echo ok",
            "set -o pipefail; pytest | tail",
            "set -e\npytest\nls",
            "set -euo pipefail; pytest | tail; ls",
            "pytest || exit 1; ls",
            "pytest; exit $?",
            "(cd a && pytest)",
        ];
        own.iter().for_each(|line| assert!(!recognise(line).is_masked, "{line}"));
        let masked = [
            "pytest | tail",
            "pytest || true",
            "pytest; ls",
            "(cd a; pytest) | head",
            "pytest &",
            "pytest || exit 0",
            "pytest || exit 256",
            "pytest; exit 0",
            "(pytest || exit 1); ls",
            "set -e; set +e; pytest; echo x",
            "set -o errexit; set +o errexit; pytest; ls",
            "set +o pipefail; pytest | tail",
            "pytest | tail; set -o pipefail",
            "pytest; set -e; ls",
            "(set -e); pytest; ls",
            "set -e; pytest && echo ok; ls",
            "! pytest",
            "! (pytest)",
            "if pytest; then echo ok; fi",
            "set -e; if pytest; then ls; fi",
            "for t in a b; do pytest $t; done",
            "until pytest; do sleep 1; done",
            "echo $(pytest)",
            "echo `pytest`",
            "true || pytest",
            "trap 'exit 0' EXIT; pytest",
            "bash -xc 'pytest; true'",
            "ruff check --exit-zero",
        ];
        masked.iter().for_each(|line| assert!(recognise(line).is_masked, "{line}"));
    }
}
