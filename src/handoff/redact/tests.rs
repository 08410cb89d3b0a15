//! Every secret here is put together at run time.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// `<a20>` stands for 20 letters and digits, `<x20>` for hex, `<U20>` for capitals and `<d20>` for digits.
/// Returns the text and its longest made-up run.
fn fill(shape: &str, seed: u64) -> (String, String) {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (mut text, mut longest, mut from) = (String::new(), String::new(), 0);
    for slot in crate::session::pattern::pattern!(r"<[axUd]\d+>").find_iter(shape) {
        let alphabet = Vec::from_iter(match &shape[slot.start() + 1..slot.start() + 2] {
            "a" => ('a'..='z').chain('A'..='Z').chain('0'..='9').collect::<Vec<_>>(),
            "x" => ('a'..='f').chain('0'..='9').collect(),
            "U" => ('A'..='Z').collect(),
            _ => ('0'..='9').collect(),
        });
        let run = String::from_iter((0..shape[slot.start() + 2..slot.end() - 1].parse().unwrap()).map(|_| {
            state = xxhash_rust::xxh3::xxh3_64(&state.to_le_bytes());
            alphabet[state as usize % alphabet.len()]
        }));
        text.extend([&shape[from..slot.start()], &run]);
        from = slot.end();
        longest = if run.len() > longest.len() { run } else { longest };
    }
    ((text + &shape[from..]).replace("<>", ""), longest)
}

fn leaks(shapes: &[&str]) -> Vec<String> {
    let mut leaks = Vec::new();
    for shape in shapes {
        let leaking = (1..=60).flat_map(|seed| ["{}", "Deploy with {} today", "a\n{}\nb"].map(|frame| (seed, frame)));
        let mut texts = leaking.filter_map(|(seed, frame)| {
            let (text, value) = fill(shape, seed);
            let clean = redact(&frame.replace("{}", &text)).into_owned();
            (clean.contains(head(&value, 8)) || clean.contains(tail(&value, 8))).then_some(clean)
        });
        leaks.extend(texts.next());
    }
    leaks
}

#[test]
fn vendor_tokens_are_found_bare() {
    let shapes = "sk-proj-<a74> sk-ant-api03-<a93>AA sk-<a48> xai-<a80> gsk_<a52> hf_<a34> r8_<a37> AKIA<U16> ASIA<U16> \
        AIza<a35> ya29.<a90> dop_v1_<x64> hvs.<a90> ghp_<a36> gho_<a36> github_pat_<a22>_<a59> glpat-<a20> npm_<a36> \
        pypi-AgE<a80> dckr_pat_<a27> sk_live_<a24> whsec_<a32> shpat_<x32> SG.<a22>.<a43> <x32>-us14 key-<x32> \
        xoxb-<d12>-<d13>-<a24> https://hooks.slack.com/services/T<U8>/B<U8>/<a24> <d10>:AA<a33> lin_api_<a40> \
        https://discord.com/api/webhooks/<d18>/<a68> eyJ<a17>.eyJ<a30>.<a43> https://api.telegram.org/bot<d10>:AA<a33>/x \
        \x1b[1mghs_<a36> x%3Dgho_<a36> line\\nAKIA<U16>";
    assert_eq!(leaks(&Vec::from_iter(shapes.split(' '))), [""; 0]);
    assert!(vendors::SHAPES.len() >= 60);
}

#[test]
fn credentials_are_found_by_their_place_or_name() {
    let shapes = [
        "postgres:<>//app:<a14>@db.example/prod",
        "db.example:5432:shop:app:<U10>",
        r#"[{"value":"<U10>","name":"DB_PASSWORD"}]"#,
        "{\n  \"ParameterValue\": \"<x24>\",\n  \"ParameterKey\": \"ClientSecret\"\n}",
        r#"{\"value\": \"<U10>\", \"key\": \"smtp.password\"}"#,
        "env:\n- value: <U10>\n  name: DB_PASSWORD",
        "echo '*:*:*:app:<U10>' > ~/.pgpass",
        "\nrequirepass <U10>",
        "redis-server --requirepass <U10>",
        "redis:<>//:<a9>@<a8>@cache.example",
        "amqp:<>//u:<a4>a/<a14>@mq.example",
        "https://<x40>@git.example/a.git",
        "https://api.example/v1?access_token=<a32>&page=2",
        "https://b.example/o?sv=1&sig=<a43>%3D",
        "Authorization: Basic <a28>",
        r#"{\"Authorization\": \"Token <x40>\"}"#,
        "-H 'X-Api-Key: <a12>'",
        "Cookie: theme=dark; sid=<x48>",
        "curl -u admin:<a14> https://api.example",
        "mysql -h db -u root -p<a12> shop",
        "docker login -u me -p <a12>",
        "tool --password <a10>",
        "tool --api-key=<a20>",
        "export AWS_SECRET_ACCESS_KEY=<a40>",
        "AWS_SECRET_ACCESS_KEY=/<a20>/<a18>",
        "aws configure set aws_secret_access_key <a40>",
        "DB_PASS=<a9>",
        "PGPASSWORD=<a10> psql",
        "password: <a12>",
        "password = <a12>",
        "password=<d4>",
        "password=<a5>1(<a9>",
        "password=\"correct <a12> battery\"",
        "passphrase: 'it\\'s <a12>'",
        "the password is x<a10>7",
        "machine h login me password x<a10>7",
        "{\"client_secret\": \"<a32>\"}",
        "const apiKey: string = \"<a20>\";",
        "os.environ[\"SHOP_TOKEN\"] = \"<a20>\"",
        "'secret' => '<a16>',",
        "<password><a12></password>",
        "<b>password=<a9></b>",
        "<add key=\"ApiKey\" value=\"<a32>\" />",
        "\x1b[31mDB_PASSWORD\x1b[m=\x1b[32m<a10>",
        "tool --with-token <<< <x40>",
        "- name: DB_PASSWORD\n  value: <a12>",
        "Server=db;User Id=sa;Password=<a12>;",
        "AccountName=a;AccountKey=<a86>==;",
        "//registry.example/:_authToken=<x8>-<x4>-<x4>-<x4>-<x12>",
        "SECRET_KEY_BASE=<x64>",
        "DATADOG_KEY=<x32>",
        "\"auth\": \"<a36>\"",
        "CREATE USER u IDENTIFIED BY '<a10>'",
        "-----BEGIN <>RSA PRIVATE KEY-----\n<a64>\n-----END <>RSA PRIVATE KEY-----",
        "-----BEGIN <>OPENSSH PRIVATE KEY-----\n<a70>\n",
        "<a64>\nab==\n-----END <>EC PRIVATE KEY-----",
        "data:image/png;base64,<a200>",
        "auth: { user: 'me', pass: '<a10>' }",
        "\nPASS=x<a8>7",
        "DB_PASSWORD_READONLY=x<a8>7",
        r#"{"name":"DB_PASSWORD","value":"<a10>"}"#,
        r#"{\\\"password\\\": \\\"<a10>\\\"}"#,
        "define('DB_PASSWORD', '<a10>');",
        "app:x<a10>@tcp(db:3306)/shop",
        "smtp:<>//me@mail.example:<a12>@smtp.example",
        "curl -su me:<a12> https://api.example",
        "curl -b 'sid=<a24>' https://api.example",
        "echo '<a12>' | docker login -u me --password-stdin",
        "sqlcmd -U sa -P '<a12>'",
        "ALTER USER app PASSWORD '<a10>';",
        "get(url, auth=('me', '<a10>'))",
        "the password for the admin is x<a8>7",
        "| password | x<a8>7 |",
        "密码是 x<a8>7",
        "Пароль: x<a8>7",
        "process.env.JWT_SECRET || '<a64>'",
        "API_KEY = (\n    '<a64>'\n)",
        "here is the token for staging: <a64>",
        "api_keys:\n  - <a64>",
        "Authorization: Custom <a64>",
        "PAYMENTS=<a64>",
    ];
    assert_eq!(leaks(&shapes), [""; 0]);
}

#[test]
fn ordinary_code_and_prose_stay() {
    let texts = [
        "max_tokens=4096",
        "\"password\": \"Password is required\"",
        "first_pass = compute",
        r#"[{"name":"MODE","value":"production"},{"name":"DB_PASSWORD"}]"#,
        r#"{"value":"4096","name":"max_tokens"}"#,
        "All tests pass: `bun run test`",
        "PASSWORD_MIN_LENGTH=12",
        "const token = await getOAuth2AccessTokenForUser(id)",
        "Rotate the key in commit 3fce3b5a9d1c4e7f8b2a6d0c5e9f1a3b7d4c8e2f",
        "GIT_SHA=3fce3b5a9d1c4e7f8b2a6d0c5e9f1a3b7d4c8e2f",
        "echo $TOKEN | docker login --password-stdin",
        "token = lexer.next()",
        "token = get_token()",
        "the bearer instrument",
        "password: Option<String>",
        "password: string;",
        "def login(user, password=None):",
        "connect(user=user, password=password)",
        "self.api_key = api_key",
        "const secret = process.env.APP_SECRET;",
        "api_key = os.environ[\"API_KEY\"]",
        "API_KEY=${API_KEY}",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "Authorization: Bearer $TOKEN",
        "postgres://app:${DB_PASSWORD}@db/shop",
        "http://localhost:3000/users/me@example.com",
        "git@github.com:a/b.git",
        "if password == confirmation:",
        "input(\"Password: \")",
        "--- PASS: TestTotal (0.00s)",
        "PWD=/home/me/shop2",
        "fix token: refresh",
        "the password reset page",
        "id-token: write",
        "docker run -u 1000:1000 app",
        "sort_key=created_at_descending_order",
        "token_type: TokenKind::Identifier",
        "pip install scikit-learn task-queue-manager-service",
        "disk-usage-monitor-v2-dashboard-panel",
        "commit 3fce3b5a9d1c4e7f8b2a6d0c5e9f1a3b7d4c8e2f",
        "session_id: 550e8400-e29b-41d4-a716-446655440000",
        "src/auth/token.rs:120:15: unused variable",
        "tokenizer = AutoTokenizer.from_pretrained(name)",
    ];
    let changed = Vec::from_iter(texts.iter().map(|text| redact(text)).filter(|text| text.contains("[REDACTED")));
    assert_eq!(changed, [""; 0]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::with_cases(1500) })]

    #[test]
    fn whatever_is_written_passes_the_formats_scan(
        pieces in prop::collection::vec(prop::sample::select(&[
            "token", "pwd", "Bearer", "api_key", "=", ":", " ", "\n", "\"", "'", "[", "é", "密", "abcd", "12345678", "-",
            "sk-", "ghp_", "AKIA", "QWERTYUI", "a1B2c3D4e5", "://", "@", "\\", "<", ">", "\u{1c}", "\u{a0}", "ſecret",
        ][..]), 0..40),
        bytes in 20_usize..200,
    ) {
        let text = pieces.concat();
        let clean = cut(&redact(&text), bytes).into_owned();
        let written = Redactor::default().conform(&clean, &"");
        prop_assert_eq!(format_scan::in_any_string(&clean), None);
        prop_assert_eq!(format_scan::in_scanned_field(&written).or(format_scan::in_any_string(&written)), None);
    }
}

#[test]
fn a_mask_is_not_masked_again() {
    for text in ["app:s3cr3tpw@tcp(db:3306)/shop", "postgres://app:s3cr3tpw@db/shop"] {
        let clean = redact(text);
        assert_eq!(clean, text.replace("s3cr3tpw", "[REDACTED:url_password]"));
        assert_eq!(redact(&clean), clean);
    }
}
