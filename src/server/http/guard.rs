//! Refuses requests from other web origins, with an unknown Host header, or without a token, and says what the rest may do.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Uri, header};

use super::HttpOptions;
use super::tokens::TokenFile;
use crate::io::Digest;
use crate::server::access::{Access, forbidden};
use crate::server::refusal::{Answer, Refusal};
use crate::{Error, Result};

pub(super) struct Guard {
    /// Lowercase, without a port.
    names: Vec<String>,
    /// Whether the server listens on loopback alone.
    is_local: bool,
    /// Digests are compared, so the time that takes tells nothing of the token.
    token: Option<Digest>,
    tokens: Option<TokenFile>,
    pub(super) warn: Box<dyn Fn(&Error) + Send + Sync>,
}

impl Guard {
    pub(super) fn new(options: &HttpOptions, is_local: bool) -> Result<Self> {
        let given = options.allow_hosts.iter().chain([&options.host]).map(String::as_str);
        let name = |text: &str| text.parse().map_or(text.to_lowercase(), |host: Authority| host.host().to_lowercase());
        let token = options.token.as_deref().map(Digest::of);
        let tokens = options.tokens.as_deref().map(TokenFile::open).transpose()?;
        Ok(Self {
            names: given.chain(["localhost"]).map(name).collect(),
            is_local,
            token,
            tokens,
            warn: Box::new(|_| ()),
        })
    }

    pub(super) fn token_path(&self) -> Option<&Path> {
        self.tokens.as_ref().map(|file| file.path.as_path())
    }

    pub(super) fn has_valid_tokens(&self) -> bool {
        self.tokens.as_ref().is_none_or(TokenFile::is_valid)
    }

    /// What the caller may do. That is never more than the server's own `most`.
    pub(super) fn check(&self, uri: &Uri, headers: &HeaderMap, most: &Arc<Access>) -> Answer<Arc<Access>> {
        let mut hosts = headers.get_all(header::HOST).iter().map(|host| Authority::try_from(host.as_bytes()).ok());
        let host = hosts.next().flatten().filter(|host| self.is_own(host) && hosts.next().is_none());
        let Some(host) = host.filter(|_| uri.authority().is_none_or(|host| self.is_own(host))) else {
            let message = "the Host header does not name this server by a name that it allows";
            return Err(Refusal::new(403, "foreign_host", message));
        };
        if !headers.get_all(header::ORIGIN).iter().all(|origin| is_same_origin(origin, &host)) {
            return Err(Refusal::new(403, "foreign_origin", "requests from other web origins are refused"));
        }
        let presented = headers.get(header::AUTHORIZATION).and_then(presented);
        let unknown = || Refusal::new(401, "token_required", "this server needs its bearer token");
        let Some(tokens) = &self.tokens else {
            return if self.token.is_none() || presented == self.token { Ok(most.clone()) } else { Err(unknown()) };
        };
        let granted = presented.and_then(|token| tokens.find(token, &self.warn)).ok_or_else(unknown)?;
        let namespaces = if granted.is_bound() { &granted.namespaces } else { &most.namespaces };
        let namespaces = Vec::from_iter(namespaces.iter().filter(|name| most.has(name)).cloned());
        // No namespace at all would stand for the whole store.
        if granted.is_bound() && namespaces.is_empty() {
            return Err(forbidden("this server has none of the token's namespaces".into()));
        }
        Ok(Access { name: granted.name.clone(), namespaces, may_write: granted.may_write && most.may_write }.into())
    }

    /// DNS rebinding needs a name, so an address in the Host header is safe.
    fn is_own(&self, host: &Authority) -> bool {
        let is_named = self.names.iter().any(|name| name.eq_ignore_ascii_case(host.host()));
        !host.as_str().contains('@') && (is_named || is_loopback(host) || !self.is_local && address(host).is_some())
    }
}

fn address(host: &Authority) -> Option<IpAddr> {
    host.host().trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(host: &Authority) -> bool {
    host.host().eq_ignore_ascii_case("localhost") || address(host).is_some_and(|ip| ip.to_canonical().is_loopback())
}

/// A page on another port of this machine is another origin.
fn is_same_origin(origin: &HeaderValue, host: &Authority) -> bool {
    let origin = Uri::try_from(origin.as_bytes()).ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    origin.as_ref().and_then(Uri::authority).is_some_and(|origin| {
        origin == host || is_loopback(origin) && is_loopback(host) && origin.port_u16() == host.port_u16()
    })
}

/// The clients of HotMem 0.2.6 take only a URL, so the password in one counts as the token too.
fn presented(authorization: &HeaderValue) -> Option<Digest> {
    match authorization.to_str().ok()?.split_once(' ')? {
        (scheme, token) if scheme.eq_ignore_ascii_case("bearer") => Some(Digest::of(token.trim())),
        (scheme, pair) if scheme.eq_ignore_ascii_case("basic") => {
            let pair = base64_simd::STANDARD.decode_to_vec(pair.trim()).ok()?;
            Some(Digest::of(str::from_utf8(&pair).ok()?.split_once(':')?.1))
        }
        _ => None,
    }
}
