//! Secrets that their place gives away: in a URL, a header, a command line or a key block.

use std::sync::LazyLock;

use regex_automata::Input;
use regex_automata::meta::Regex;

use super::named::{ORDINARY, is_password_like};
use super::pattern::{among, compile, compile_set, head, pattern, tail};
use super::value::{Likeness, likeness};
use super::{OVERLAP, Secret, has_digit, is_generated, is_placeholder, is_random};

/// A kind, a pattern whose group is the secret, and a test of that value.
type Rule = (&'static str, &'static str, fn(&str) -> bool);

/// The value of a flag among the first arguments of a program.
macro_rules! flag_of {
    ($program:literal, $flag:literal) => {
        concat!(r"\b(?:", $program, r")(?: +[^\s|;&]+){0,12}? +", $flag, r#"('[^'\n]+'|"[^"\n]+"|[^\s'"-]\S*)"#)
    };
}

const RULES: &[Rule] = &[
    ("url_password", r#":(?://|\\/\\/)[^\s/:"'\[]*:([^\s/"]+)@"#, |_| true),
    ("url_password", r#"\w:([^\s/:"'@]+)@(?:tcp|unix)\("#, |_| true),
    ("url_password", r#"(?:\bsqlplus +(?:-\w+ +)?|:thin:)\w+/([^\s"'@]+)"#, |_| true),
    (
        "url_credential",
        r"(?:infura\.io/(?:ws/)?v3|alchemy(?:api)?\.(?:com|io)/v2|quiknode\.pro)/([\w-]{20,})",
        is_random,
    ),
    ("url_password", r#"://[\w.-]+:(\d*[^\s/@"\d][^\s/@"]*(?:/[^\s/@":]+){1,3})@[\w.-]+"#, |_| true),
    // The password ends at the last `@`, whatever it holds before.
    ("url_password", r#"://[\w.%+-]*:([^\s"'/@]*@[^\s"',=]*[^\s"',=/])@[\w\[]"#, |_| true),
    ("url_credential", r"://([\w.~%-]{16,})@", is_random),
    (
        "authorization",
        r#"(?i)authorization\\?["']?\]?[ \t]*[:=,][ \t]*\\?["'`]?(?:basic|bearer|token|bot|negotiate|ntlm|api-?key|key)[ \t]+([^\s"'`\\]+)"#,
        |value| !among(&value.to_lowercase(), "token tokens header auth authentication"),
    ),
    ("bearer_token", r"(?i)\bbearer[ \t]+([\w.~+/=-]{8,})", |value| is_random(value) || has_digit(value)),
    (
        "cookie",
        r#"(?i)(?:\bcookie\\?["']?[ \t]*:|--cookie| -b )[ \t]*\\?["']?([\w.%-]+=[^\s"';]*(?:; ?[^\s"';]+)*)"#,
        |_| true,
    ),
    (
        "password",
        r#"(?:^|\s)(?:-[sSkLfv]*u|-U|--user|--proxy-user|--auth)[ =]?["']?[\w.@%+-]*:([^\s"'/][^\s"']*)"#,
        |value| {
            // In `-u 1000:1000` it is a group.
            value.len() > 5 || !value.bytes().all(|byte| byte.is_ascii_digit())
        },
    ),
    ("password", flag_of!("mysql|mysqldump|mysqladmin|mariadb|7z", "-p"), |_| true),
    ("password", flag_of!("sshpass|mongo|mongosh|mongodump|login", "-p +"), |_| true),
    ("password", flag_of!("redis-cli", "-a +"), |_| true),
    ("password", flag_of!("sqlcmd|bcp|zip|unzip", "-P +"), |_| true),
    ("password", flag_of!("ldapsearch|ldapadd|ldapmodify", "-w +"), |_| true),
    ("password", flag_of!("https?|xhs?|ab", r#"-[aA] +["']?[\w.@+-]+:"#), |_| true),
    ("password", r#"\s--?[a-zA-Z][\w-]*[ =]+["']?[\w.@+-]+:([^\s"']*[^\s"'.,;])"#, |value| {
        likeness(value) == Likeness::Strong
    }),
    // A command that makes an account or sets its password, and takes both by position.
    ("password", flag_of!("rabbitmqctl", r"(?:add_user|change_password|authenticate_user) +\S+ +"), |_| true),
    (
        "password",
        r#"(?i)(?:\b(?:add|create|new|auth\w*)[_-]?user|\buser[ _-]?(?:add|create)|\bnet user|passw(?:or)?d(?: +-\w+ +\S+)?) +[\w.@-]+ +["']?([^\s"']*[^\s"'.,;])"#,
        |value| likeness(value) == Likeness::Strong,
    ),
    ("password", flag_of!("secret set", "(?:--body|-b)[ =]"), |_| true),
    ("password", r#"\bhtpasswd +-\w*b\w* +\S+ +\S+ +([^\s|;&>]+)"#, |_| true),
    (
        "password",
        r#"\b(?:echo|printf) +(?:-n +)?('[^'\n]+'|"[^"\n]+"|[^\s'"]+) *\| *(?:sudo +-S|(?:sudo )?chpasswd|[^|\n]*(?:--password-stdin|--with-token|secret (?:set|put)))"#,
        |_| true,
    ),
    ("password", r#"ConvertTo-SecureString +(?:-String +)?('[^'\n]+'|"[^"\n]+")"#, |_| true),
    (
        "password",
        r#"(?:\bauth ?= ?|(?:Basic|Digest)Auth|NetworkCredential)\(["'][^"'\n]*["'], *["']([^"'\n]+)["']"#,
        |_| true,
    ),
    ("password", r"(\$(?:2[aby]|[156y]|apr1)\$[\w./$=]{22,})", |_| true),
    ("api_key", r#"\s-u +["']?([\w-]{16,}):["']?(?:\s|$)"#, is_random),
    // A generated value in an environment variable, whatever its name.
    ("api_key", r#"[A-Z_]{3}=["']?(\w[\w+/-]{19,}=*)"#, is_generated),
    // A user and a password, with or without a word that says so.
    ("password", r"\b[a-z][\w.@+-]* / ([!-~]*[\w!#$%&*@])", |value| likeness(value) == Likeness::Strong),
    (
        "password",
        r#"(?i)\b(?:log ?[io]n|sign[ -]?in|credentials?|creds|user(?:name)? ?/ ?pass(?:word)?)(?: (?:for|to|on)(?: [\w.-]+){1,3})?(?: ?[:=]| is| are| with| as| using) +["'`]?[\w.@+-]+["'`]? +/ +["'`]?([^\s"'`]*[^\s"'`.,;])"#,
        |value| !among(&value.to_lowercase(), "password pass pw token secret"),
    ),
    (
        "password",
        r#"(?i)\b(?:log ?[io]n|sign[ -]?in|credentials?|creds|user|account)\b[^\n/:]{0,40}(?:: *)?\b[\w.@+-]+ ?[/:] ?([^\s"'`]*[^\s"'`.,;])"#,
        |value| {
            likeness(value) >= Likeness::Possible && pattern!(r"\A[A-Za-z]{4,}(?:\d\d|\d?[!@#$%&*])").is_match(value)
        },
    ),
    (
        "password",
        r#"(?:\s-[pPwW] +|/user:\S+ +|\s-U +[\w.-]+%|\b(?:admin|root)[/:])["']?([^\s"']*[^\s"'.,;])"#,
        |value| likeness(value) == Likeness::Strong,
    ),
    ("password", r#"\b[a-z][\w.-]*:([^\s/:"'@]+)@\w"#, |value| likeness(value) >= Likeness::Likely),
    (
        "password",
        r#"(?i)\b(?:password|passphrase|pw)(?: for(?: [\w.@-]+){1,4})? (?:is|was|as|to):? ("[^"\n]{4,}"|'[^'\n]{4,}')"#,
        |value| !among(&value.to_lowercase(), ORDINARY),
    ),
    ("api_key", r#"(?i)\b(?:secret|token|(?:api|access|license) key) is +["'`]?([\w!@#$%^&*-]{8,})"#, |value| {
        likeness(value) >= Likeness::Possible
    }),
    ("password", r#"\bpass ?[:=] *["']?([^\s"']*[^\s"'.,;])"#, |value| likeness(value) >= Likeness::Likely),
    ("card_code", r"(?i)\b(?:cvv2?|cvc2?)\W{1,4}(?:is )?(\d{3,4})\b", |_| true),
    // Sentences and tables.
    (
        "password",
        r#"(?i)\bpassword(?: for(?: [\w@.-]+){1,3}(?: is|:) +| *\| *|:\r?\n[ \t]*)["'`]?([^\s"'`|()]+)"#,
        is_password_like,
    ),
    (
        "password",
        r#"(?:(?i:passwort|kennwort|wachtwoord|mot de passe|contraseña|senha|hasło)|ароль|密码|密碼|パスワード|비밀번호) ?(?:[:=]|：|是|为|は|는|ist |est |es |é ) *["'`]?([!#-&(-_a-~]+)"#,
        is_password_like,
    ),
    (
        "password",
        r"(?i)\b(?:identified (?:with \w+ )?by|(?:with|login|encrypted|(?:user|role) \S+) (?:\w+ )?password) +'([^'\n]+)'",
        |_| true,
    ),
    // A line of `.pgpass`, and the settings of Redis.
    ("password", r#"(?:^|[\s"'])[\w.*-]+:(?:\*|\d?[56]43\d):[\w*-]+:[\w*.@-]+:([^\s"']+)"#, |_| true),
    ("password", r#"(?:(?:^|[;&|,])[ \t]*|--|(?i:config set) )(?:requirepass|masterauth) +["']?([^\s"']+)"#, |_| true),
    ("password", r#"-pass(?:in|out)? +pass:([^\s"']+)"#, |_| true),
    ("image", r"data:[\w/.+-]+;base64,([\w+/=]{64,})", |_| true),
    ("image", r"((?:iVBORw0KGgo|/9j/4)[\w+/=]{64,})", |_| true),
    ("private_key", r"(LS0tLS1CRUdJTi[\w+/=]{64,})", |_| true),
    ("private_key", r"Private-Lines: \d+\s+([\w+/=]{20,}(?:\s+[\w+/=]+$)*)", |_| true),
];

/// One pass tells which rules apply at all. Few do, and each then runs alone, so that none hides another.
static ANY: LazyLock<Regex> = LazyLock::new(|| compile_set(&Vec::from_iter(RULES.iter().map(|rule| rule.1))));
static EACH: [std::sync::OnceLock<Regex>; RULES.len()] = [const { std::sync::OnceLock::new() }; RULES.len()];

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    private_keys(text, found);
    named_hex(text, found);
    let mut applying = regex_automata::PatternSet::new(RULES.len());
    ANY.which_overlapping_matches(&text.into(), &mut applying);
    for index in applying.iter().map(|rule| rule.as_usize()) {
        let (kind, shape, is_secret) = RULES[index];
        let regex = EACH[index].get_or_init(|| compile(&[shape]));
        let (mut groups, mut from) = (regex.create_captures(), 0);
        loop {
            regex.captures(Input::new(text).range(from..), &mut groups);
            let (Some(whole), Some(value)) = (groups.get_match(), groups.get_group(1)) else { break };
            from = whole.end().saturating_sub(OVERLAP).max(whole.start() + 1);
            let range = value.range();
            let value = text.get(range.clone()).unwrap_or_default().trim_matches(['"', '\'']);
            if !is_placeholder(value) && is_secret(value) {
                found.push(Secret { range, kind });
            }
        }
    }
}

/// Long hex under any name, unless the name says that it is a hash or an id.
fn named_hex(text: &str, found: &mut Vec<Secret>) {
    let setting = pattern!(r#"(?:\A|[^\w./-])([\w-]{1,64})\\?["']?[ \t]?[:=][ \t]?\\?["']?\z"#);
    let public = pattern!(
        r"(?i)sha|hash|digest|sum|md5|blake|crc|commit|rev|etag|fingerprint|thumbprint|seal|version|trace|span|addr",
        r"(?i)(?:\A|[_-])(?:\w?\w?ids?|ref|head|base|tree|parent|blob|tag|build|image|container|tx|pub|public|cache|session|expected|actual|left|right|old|new|before|after|from|to)(?:\z|[_-])",
        r"[a-z](?:Id|ID|Ref)s?\z",
    );
    let mut groups = setting.create_captures();
    for hex in pattern!(r"\b[[:xdigit:]]{32,}\b").find_iter(text) {
        let before = tail(&text[..hex.start()], 80);
        setting.captures(before, &mut groups);
        let Some(name) = groups.get_group(1).map(|name| &before[name.range()]) else { continue };
        // Forty digits are a commit, unless they are in an environment variable.
        let is_commit = hex.len() == 40 && name.contains(char::is_lowercase);
        if !is_commit && !public.is_match(name) && name.contains(char::is_alphabetic) && is_random(&text[hex.range()]) {
            found.push(Secret { range: hex.range(), kind: "api_key" });
        }
    }
}

/// A block may have lost either end to an earlier cut.
fn private_keys(text: &str, found: &mut Vec<Secret>) {
    let markers = pattern!(
        r"-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-{4,5}",
        r"-{4,5} ?END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-{4,5}"
    );
    let (mut open, mut from) = (None::<regex_automata::Match>, 0);
    let mut add = |range| found.push(Secret { range, kind: "private_key" });
    let has_key_text =
        |text: &str| pattern!(r"[[:alnum:]+/]{20}").find_iter(text).any(|run| is_random(&text[run.range()]));
    for marker in markers.find_iter(text) {
        match (marker.pattern().as_usize(), open) {
            (0, _) => open = open.or(Some(marker)),
            (_, Some(begin)) => {
                add(begin.start()..marker.end());
                open = None;
            }
            (_, None) => {
                let lines = text[from..marker.start()].split_inclusive('\n').rev().enumerate();
                let key_lines = lines.take_while(|(back, line)| *back < 2 && line.len() < 40 || has_key_text(line));
                add(marker.start() - key_lines.map(|(_, line)| line.len()).sum::<usize>()..marker.end());
            }
        }
        from = marker.end();
    }
    if let Some(begin) = open {
        let key_follows = has_key_text(head(&text[from..], 400));
        add(begin.start()..if key_follows { text.len() } else { from });
    }
}
