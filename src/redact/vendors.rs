//! Tokens that their issuers give a shape of their own.

use std::sync::LazyLock;

use regex_automata::Input;
use regex_automata::meta::Regex;

use super::pattern::{compile, head, pattern, tail};
use super::{Secret, format_scan, is_random};

/// Where two shapes start at one place, the earlier row names the kind.
pub(super) const SHAPES: &[(&str, &str)] = &[
    // Model providers
    ("anthropic_key", r"sk-ant-[\w-]{20,}"),
    ("openrouter_key", r"sk-or-v1-[a-f0-9]{32,}"),
    ("openai_key", r"sk-(?:proj|svcacct|admin|None)-[\w-]{20,}"),
    ("langfuse_key", r"sk-lf-[a-f0-9-]{30,}"),
    ("model_api_key", r"sk-[\w-]{20,}"),
    ("xai_key", r"xai-[[:alnum:]]{32,}"),
    ("groq_key", r"gsk_[[:alnum:]]{32,}"),
    ("perplexity_key", r"pplx-[[:alnum:]]{32,}"),
    ("huggingface_token", r"(?:hf|api_org)_[[:alnum:]]{30,}"),
    ("replicate_token", r"r8_[[:alnum:]]{30,}"),
    ("nvidia_key", r"nvapi-[\w-]{32,}"),
    ("cerebras_key", r"csk-[[:alnum:]]{32,}"),
    ("fireworks_key", r"fw_[[:alnum:]]{22,}"),
    ("together_key", r"tgp_v1_[\w-]{32,}"),
    ("pinecone_key", r"pcsk_\w{32,}"),
    ("langsmith_key", r"lsv2_(?:pt|sk)_\w{30,}"),
    ("tavily_key", r"tvly-[\w-]{24,}"),
    // Clouds and hosting
    ("aws_key_id", r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}"),
    ("aws_bedrock_key", r"ABSK[[:alnum:]+/=]{40,}"),
    ("google_api_key", r"AIza[\w-]{30,}"),
    ("google_oauth_secret", r"GOCSPX-[\w-]{20,}"),
    ("google_access_token", r"ya29\.[\w.-]{20,}"),
    ("google_refresh_token", r"1//0[\w-]{30,}"),
    ("azure_client_secret", r"[\w~.]{3}\dQ~[\w~.-]{30,}"),
    ("alibaba_key_id", r"LTAI[[:alnum:]]{16,}"),
    ("tencent_key_id", r"AKID[[:alnum:]]{32,}"),
    ("digitalocean_token", r"do[opr]_v1_[a-f0-9]{32,}"),
    ("cloudflare_token", r"cf(?:k|ut|at)_[[:alnum:]]{32,}"),
    ("heroku_key", r"HRKU-[\w-]{30,}"),
    ("fly_token", r"(?:fo1_|fm[12][ar]?_)[\w+/=-]{32,}"),
    ("netlify_token", r"nf[pcoub]_[[:alnum:]]{30,}"),
    ("vercel_token", r"vc[pikar]_[[:alnum:]]{24,}"),
    ("render_key", r"rnd_[[:alnum:]]{24,}"),
    ("supabase_key", r"(?:sbp_|sb_secret_)[\w-]{24,}"),
    ("planetscale_token", r"pscale_(?:tkn|pw|oauth)_[\w.=-]{24,}"),
    ("neon_key", r"(?:napi_[[:alnum:]]{32,}|npg_[[:alnum:]]{12,})"),
    ("databricks_token", r"dapi[a-f0-9]{32,}"),
    ("terraform_token", r"\.atlasv1\.[\w=-]{32,}"),
    ("pulumi_token", r"pul-[a-f0-9]{32,}"),
    ("vault_token", r"hv[sbr]\.[\w-]{24,}"),
    ("doppler_token", r"dp\.(?:pt|st|sa|ct|scim|audit)\.[\w.-]{32,}"),
    ("onepassword_token", r"ops_eyJ[\w+/=-]{32,}"),
    ("tailscale_key", r"tskey-[\w-]{20,}"),
    ("age_key", r"AGE-SECRET-KEY-[A-Z0-9-]{32,}"),
    // Code hosts, builds and monitoring
    ("github_token", r"(?:gh[pousr]_[[:alnum:]]{20,}|github_pat_\w{20,})"),
    ("gitlab_token", r"gl(?:pat|ptt|dt|rt|cbt|ft|imt|oas|soat|agent)-[\w.-]{19,}[\w-]"),
    ("atlassian_token", r"(?:ATATT|ATCTT|ATBB)[\w=-]{24,}"),
    ("sourcegraph_token", r"sgp_\w{32,}"),
    ("circleci_token", r"CCI(?:PAT|PRJ)_\w{32,}"),
    ("buildkite_token", r"bk(?:ua|aa|ct)_[[:alnum:]]{32,}"),
    ("sonar_token", r"sq[apu]_[a-f0-9]{32,}"),
    ("sentry_token", r"sntry[su]_[\w+/=]{32,}"),
    ("grafana_token", r"(?:glsa_|glc_)[\w+/=]{32,}"),
    ("newrelic_key", r"NR(?:AK|II|AA)-[\w-]{24,}"),
    ("dynatrace_token", r"dt0[a-z]\d\d\.[A-Z0-9.]{32,}"),
    ("posthog_key", r"phx_[[:alnum:]]{32,}"),
    ("postman_key", r"PMAK-[a-f0-9-]{32,}"),
    // Package registries
    ("npm_token", r"npm_[[:alnum:]]{30,}"),
    ("pypi_token", r"pypi-Ag[\w-]{32,}"),
    ("rubygems_key", r"rubygems_[a-f0-9]{32,}"),
    ("crates_io_token", r"cio[[:alnum:]]{32}\b"),
    ("nuget_key", r"oy2[a-z0-9]{40,}"),
    ("docker_token", r"dckr_[po]at_[\w-]{24,}"),
    ("jfrog_token", r"(?:AKCp|cmVmdGtu)[[:alnum:]]{40,}"),
    ("clojars_token", r"CLOJARS_[[:alnum:]]{32,}"),
    // Payments and shops
    ("stripe_key", r"[sr]k_(?:live|test|prod)_[[:alnum:]]{10,}"),
    ("webhook_signing_key", r"whsec_[\w+/=]{20,}"),
    ("square_token", r"(?:sq0(?:atp|csp)-[\w-]{20,}|EAAA[\w-]{40,})"),
    ("braintree_token", r"access_token\$(?:production|sandbox)\$[a-z0-9$]{32,}"),
    ("paddle_key", r"pdl_(?:live|sdbx)_apikey_\w{24,}"),
    ("razorpay_key", r"rzp_(?:live|test)_[[:alnum:]]{14,}"),
    ("flutterwave_key", r"FLWSECK[\w-]{24,}"),
    ("plaid_token", r"access-(?:sandbox|development|production)-[a-f0-9-]{32,}"),
    ("shopify_token", r"shp(?:at|ca|pa|ss)_[[:alnum:]]{32,}"),
    // Mail
    ("sendgrid_key", r"SG\.[\w-]{16,}\.[\w-]{16,}"),
    ("mailgun_key", r"key-[a-f0-9]{32}\b"),
    ("mailchimp_key", r"[a-f0-9]{32}-us\d\d?\b"),
    ("brevo_key", r"x(?:key|smtp)sib-[\w-]{32,}"),
    ("resend_key", r"re_[[:alnum:]]{8}_[[:alnum:]]{20,}"),
    ("mailersend_token", r"mlsn\.[a-f0-9]{32,}"),
    // Chat, work tools and webhooks
    ("slack_token", r"(?:xox[a-z]|xapp)-[[:alnum:]-]{10,}"),
    ("slack_webhook", r"hooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{20,}"),
    ("discord_webhook", r"discord(?:app)?\.com/api/webhooks/[\w/-]{30,}"),
    ("discord_token", r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}"),
    ("teams_webhook", r"webhook\.office\.com/webhookb2/[\w@/-]{30,}"),
    ("zapier_webhook", r"hooks\.zapier\.com/hooks/catch/[\w/]{8,}"),
    ("telegram_token", r"(?:bot)?\d{8,10}:AA[\w-]{30,}"),
    ("twilio_key", r"SK[a-f0-9]{32}\b"),
    ("meta_token", r"EAA[B-Z][[:alnum:]]{60,}"),
    ("notion_token", r"(?:ntn|secret)_[[:alnum:]]{40,}"),
    ("linear_key", r"lin_(?:api|oauth)_[[:alnum:]]{32,}"),
    ("airtable_token", r"pat[[:alnum:]]{14}\.[a-f0-9]{32,}"),
    ("figma_token", r"figd_[\w-]{32,}"),
    ("hubspot_token", r"pat-(?:na|eu)\d-[a-f0-9-]{32,}"),
    ("mapbox_token", r"sk\.eyJ[\w.-]{32,}"),
    // Any issuer
    ("jwt", r"eyJ[\w-]{8,}\.[\w-]{2,}(?:\.[\w-]+)*"),
];

static ANY: LazyLock<Regex> = LazyLock::new(|| compile(&Vec::from_iter(SHAPES.iter().map(|(_, shape)| shape))));

fn is_token_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let mut from = 0;
    while let Some(shape) = ANY.find(Input::new(text).range(from..)) {
        // Going on to the end of the word takes in longer forms, and searches no word twice.
        from = shape.end() + text.as_bytes()[shape.end()..].iter().take_while(|byte| is_token_byte(byte)).count();
        let (before, token) = (&text[..shape.start()], &text[shape.start()..from]);
        let is_inside_word = before.ends_with(|c: char| c.is_ascii_alphanumeric())
            && !pattern!(r"(?:\\[nrt]|\[[\d;]*m|%[[:xdigit:]]{2})\z").is_match(tail(before, 16));
        let is_words = !token.bytes().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        // A short prefix turns up by chance in names and in base64.
        let has_separator = head(token, 12).contains(['_', '-', '.']);
        if !is_words && (!is_inside_word || has_separator && is_random(token)) {
            found.push(Secret { range: shape.start()..from, kind: SHAPES[shape.pattern().as_usize()].0 });
        }
    }
    found.extend(format_scan::credentials(text));
}
