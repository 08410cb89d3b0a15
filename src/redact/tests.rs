//! Every secret here is put together at run time.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// `<a20>` stands for 20 letters and digits, `<x20>` for hex, `<U20>` for capitals and `<d20>` for digits.
/// Returns the text and its longest made-up run.
fn fill(shape: &str, seed: u64) -> (String, String) {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (mut text, mut longest, mut from) = (String::new(), String::new(), 0);
    for slot in super::pattern::pattern!(r"<[axUd]\d+>").find_iter(shape) {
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

const VENDOR_TOKENS: &str = "sk-proj-<a74> sk-ant-api03-<a93>AA sk-<a48> xai-<a80> gsk_<a52> hf_<a34> r8_<a37> AKIA<U16> ASIA<U16> \
        AIza<a35> ya29.<a90> dop_v1_<x64> hvs.<a90> ghp_<a36> gho_<a36> github_pat_<a22>_<a59> glpat-<a20> npm_<a36> \
        pypi-AgE<a80> dckr_pat_<a27> sk_live_<a24> whsec_<a32> shpat_<x32> SG.<a22>.<a43> <x32>-us14 key-<x32> \
        xoxb-<d12>-<d13>-<a24> https://hooks.slack.com/services/T<U8>/B<U8>/<a24> <d10>:AA<a33> lin_api_<a40> \
        https://discord.com/api/webhooks/<d18>/<a68> eyJ<a17>.eyJ<a30>.<a43> https://api.telegram.org/bot<d10>:AA<a33>/x \
        \x1b[1mghs_<a36> x%3Dgho_<a36> line\\nAKIA<U16>";

#[test]
fn vendor_tokens_are_found_bare() {
    assert_eq!(leaks(&Vec::from_iter(VENDOR_TOKENS.split(' '))), [""; 0]);
    assert!(vendors::SHAPES.len() >= 60);
}

const CREDENTIALS: &[&str] = &[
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
    "UPSTREAM=<x32>",
    "{\"billing\": \"<x64>\"}",
    "the api key is <x32>",
    "call it with token <x8>-<x4>-<x4>-<x4>-<x12> please",
    "der Schlüssel lautet <x32>",
];

#[test]
fn credentials_are_found_by_their_place_or_name() {
    assert_eq!(leaks(CREDENTIALS), [""; 0]);
}

/// What must not survive stands between « and ».
const SAID: &[&str] = &[
    "The wifi password at the office is «Heron-Valley-19», as before.",
    "pw for the replica is «dustyLamp38»",
    "the pwd on that box is «marmot2019»",
    "I reset the root password to «Cl0ver!Ridge» yesterday",
    "use «Otter71Brook» as the password",
    "«Quill52Moss» is the new admin password",
    "Password (staging only): «Fern#Gate8»",
    "the password for the backup user is:\n\n«Lark93Stone»",
    "my password is «swordfish»",
    "the passphrase is «purple monkey river lantern».",
    "the PIN is «482913»",
    "login: carol / «opensesame»",
    "sign in as carol@example.com / «tiger4455»",
    "you can get in with deploy / «R3dPanda!q»",
    "creds are carol:«Wren64Field»",
    "test account carol/«sunset2020»",
    "log in as carol with «Plum7Cloud»",
    "user carol pass «Plum27Cloud»",
    "the shared secret for webhooks is «Finch90Lake»",
    "Das Kennwort für die Datenbank lautet «Tanne41Wolke»",
    "le mot de passe du serveur est «Pluie58Vent»",
    "la contraseña de producción es «Roble73Niebla»",
    "a senha do banco é «chuva2031»",
    "het wachtwoord is «Eik66Regen»",
    "hasło do bazy to «Sosna12Mgla»",
    "Пароль от базы — «Bereza45Sneg»",
    "veritabanı şifresi «Cinar29Bulut»",
    "数据库的密码是«Song83Yun»，请保密",
    "管理者のパスワードは «Momiji36Ame» です",
    "비밀번호는 «Namu57Bi»입니다",
    "كلمة المرور هي «Nakhla62Qamar»",
    "conn = pg.connect(\"db.example\", \"shop\", \"«Alder25Sleet»\")",
    "smtp.login('carol', '«opensesame»')",
    "DriverManager.getConnection(url, user, \"«Hazel70Frost»\");",
    r#"{"code": "ftp.login(\"carol\", \"«willow88»\")"}"#,
    "user.set_password(\"«willow88»\")",
    "mysql -u root -p«Reed31Storm»",
    "curl -u carol:«Moss47Thaw» https://api.example",
    "sshpass -p «Ivy82Drizzle» ssh host",
    "redis-cli -a «Yew15Gale» ping",
    "mysql -u root \\\n  -p«Flea72Park» app",
    "redis-cli -h c \\\r\n\t-a «beeparks» ping",
    "sqlcmd -S db `\n  -P «gnatfield»",
    "tool --password \\\n  «gnatfield»",
    "| user | password |\n|---|---|\n| admin | «Plum66Hill» |",
    "user,password\nadmin,«Pear74Glen»",
    "host;API key;note\na;«Lime38Dale»;x\nb;«Sloe27Moor»;y",
    "postgres://app:«Hawk@39»/«xQz»@db/x",
    "http -a bob:«Seal88Road» example.invalid",
    "tool --login bob:«Seal88Road»",
    "rabbitmqctl add_user app «Moth84Pond»",
    "net user carol «Moth84Pond» /add",
    "mosquitto_passwd -b users.txt carol «Moth84Pond»",
    "PIN for the vault: «739204»",
    "the wifi pass: «Slate5Owl»",
    "I set the password as '«red fox 77»'",
    "the password is «t@ke/th1s=9»",
    "use «5d41402abc4b2a76b9719d911017c592» as the api key",
    "the key is «sunflower99»",
    "my key for the staging box was «hunter2», I think",
    "The key is now `«tr0ub4dor»`.",
    "der Schlüssel ist «sommer2031»",
    "our signing secret is «marigold99»",
    "make_pool('carol', '«Alder25Sleet»')",
    "ftp carol:«Moss47Thaw»@host.example",
    "smbclient -U carol%«Moss47Thaw» //host/share",
    "card «5555 5555 5555 4444» 12/29",
    "order 1042 «4012-8888-8888-1881»",
    "amex «3782 822463 10005», cvv «7391»",
    "\"pan\": \"«6011111111111117»\"",
    "<private>«The merger closes in May.»</private>",
    "<PRIVATE>«first»\n<private>«inner»</private>\n«and the rest»</PRIVATE>",
];

/// The text of a line of [`SAID`], and its secrets.
fn said(line: &str) -> (String, Vec<String>) {
    let secrets = line.split('«').skip(1).filter_map(|part| Some(part.split_once('»')?.0.to_owned()));
    (line.replace(['«', '»'], ""), secrets.collect())
}

#[test]
fn secrets_are_found_in_sentences_calls_and_private_passages() {
    let leak = |(text, secrets): (String, Vec<String>)| {
        let clean = redact(&text).into_owned();
        assert_eq!(redact(&clean), clean);
        secrets.iter().any(|secret| clean.contains(secret)).then_some(clean)
    };
    assert_eq!(Vec::from_iter(SAID.iter().copied().map(said).filter_map(leak)), [""; 0]);
    assert_eq!(redact("a <private>b</private> c <private>cut short"), "a [REDACTED:private] c [REDACTED:private]");
}

#[test]
fn a_list_of_accounts_loses_only_its_passwords() {
    let clean = redact("user,password,role\nann,swordfish,admin\nbo,\"a,b7c8d9\",guest");
    assert_eq!(clean, "user,password,role\nann,[REDACTED:password],admin\nbo,\"[REDACTED:password]\",guest");
}

#[test]
fn a_value_that_runs_into_the_next_name_does_not_hide_it() {
    for text in ["mysql -pReed31Storm;mysql -pMoss47Thaw", "password=Reed31Storm,api_key: Moss47Thaw"] {
        assert!(!redact(text).contains("Moss47Thaw"), "{text}");
    }
}

/// A text with secrets, and those.
fn secret_texts() -> impl Strategy<Value = (String, Vec<String>)> {
    let shapes = Vec::from_iter(VENDOR_TOKENS.split(' ').chain(CREDENTIALS.iter().copied()));
    let made_up = (prop::sample::select(shapes), 1..=60_u64).prop_map(|(shape, seed)| fill(shape, seed));
    prop_oneof![made_up.prop_map(|(text, value)| (text, vec![value])), prop::sample::select(SAID).prop_map(said)]
}

const ORDINARY_TEXTS: &[&str] = &[
    "max_tokens=4096",
    "def connect(user, password,\n            timeout, retries):",
    "| token | meaning |\n|---|---|\n| IDENT | a name |",
    "user,password\nadmin,${ADMIN_PASSWORD}",
    "docker run -p 8080:80 \\\n  -v data:/data -t shop:v2.1",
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
    "the password is hashed with Argon2id, not SHA-256 or PBKDF2",
    "the password is required and must be 12-characters long",
    "The password is too short.",
    "password reset is broken since v2.4.1, see AUTH-1234",
    "the password check moved to src/auth/login2.py in 3fce3b5",
    "Das Passwort ist falsch",
    "パスワードは必須です",
    "login / logout",
    "login fails on iPhone15 with OAuth2",
    "the token is stored in localStorage",
    "ratio = width / height2",
    "db.connect(\"localhost\", \"shop\")",
    "client.login(user, password)",
    "open(\"data2024.csv\", encoding=\"utf-8\")",
    "sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
    "\"requestId\": \"9f86d081884c7d659a2feaa0c55ad015\"",
    "at 1700000000000 the order 4111111111111112 cost 0.4111111111111111",
    "println!(\"Your password is {}\", password);",
    "- “Rotate the token” [decision, id: dec-20270104-5b1dffab4938]",
    "the key is to cache it",
    "the key is base64-encoded, and the key is sha256 of the path",
    "the key is address_line2",
    "the partition key is tenant42",
    "the key thing in this table is column12",
    "we pin 0017 and then 0018",
    "key.NewBinding(key.WithKeys(\"q\", \"ctrl+c\"))",
    "text inside `<private>` is left out",
];

#[test]
fn ordinary_code_and_prose_stay() {
    let changed =
        Vec::from_iter(ORDINARY_TEXTS.iter().map(|text| redact(text)).filter(|text| text.contains("[REDACTED")));
    assert_eq!(changed, [""; 0]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::with_cases(1000) })]

    #[test]
    fn what_is_redacted_alone_is_redacted_beside_any_other_text(
        parts in prop::collection::vec(
            (
                prop_oneof![
                    3 => secret_texts(),
                    1 => prop::sample::select(ORDINARY_TEXTS).prop_map(|text| (text.to_owned(), Vec::new())),
                ],
                prop::sample::select(&[" ", "\n", "\r\n", "\t", "; ", ", ", ". ", " && ", " | ", " and then "][..]),
            ),
            2..5,
        ),
    ) {
        let forwards = String::from_iter(parts.iter().flat_map(|((text, _), joint)| [text, *joint]));
        let backwards = String::from_iter(parts.iter().rev().flat_map(|((text, _), joint)| [text, *joint]));
        for clean in [redact(&forwards), redact(&backwards)] {
            for secret in parts.iter().flat_map(|((_, secrets), _)| secrets).filter(|secret| secret.len() > 5) {
                prop_assert!(!clean.contains(secret), "{secret} is left in {clean:?}");
            }
        }
    }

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
        let written = Redactor::default().mask_lookalikes(&clean, &"");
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
