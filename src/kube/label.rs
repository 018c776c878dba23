//! Kubernetes' syntax for labels and names.

pub const KEY_RULE: &str = "a key is up to 63 letters, digits, '-', '_' and '.', starting and \
    ending with a letter or digit, after an optional lower-case DNS name and '/'";
pub const VALUE_RULE: &str = "a label value is empty, or up to 63 letters, digits, '-', '_' and \
    '.', starting and ending with a letter or digit";

/// The labels in Kubernetes' own namespaces that a kubelet may give itself, besides those under
/// `node.kubernetes.io` and `kubelet.kubernetes.io`.
const KUBELET_LABELS: [&str; 10] = [
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

/// The rule that a label breaks. Taints have the same ones.
pub fn check(key: &str, value: &str) -> Result<(), &'static str> {
    match (is_key(key), is_value(value)) {
        (false, _) => Err(KEY_RULE),
        (_, false) => Err(VALUE_RULE),
        _ => Ok(()),
    }
}

/// Refuses a label that a kubelet may not give its own node.
pub fn check_for_kubelet(key: &str) -> Result<(), String> {
    let prefix = key.split_once('/').map_or("", |(prefix, _)| prefix);
    let under = |domain: &str| prefix == domain || prefix.ends_with(&format!(".{domain}"));
    let is_reserved = (under("kubernetes.io") || under("k8s.io"))
        && !under("node.kubernetes.io")
        && !under("kubelet.kubernetes.io")
        && !KUBELET_LABELS.contains(&key);
    match is_reserved {
        true => Err(format!(
            "a kubelet refuses to start with label {key:?}, whose prefix Kubernetes reserves; use \
             a prefix of your own or `node.kubernetes.io/`"
        )),
        false => Ok(()),
    }
}

pub fn is_key(key: &str) -> bool {
    let (prefix, name) = key
        .split_once('/')
        .map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_subdomain) && !name.is_empty() && is_value(name)
}

pub fn is_value(value: &str) -> bool {
    value.is_empty() || is_word(value, |c| c.is_ascii_alphanumeric(), &['-', '_', '.'])
}

/// A lower-case DNS label, as namespaces and clusters are named.
pub fn is_dns_label(name: &str) -> bool {
    is_word(name, |c| matches!(c, 'a'..='z' | '0'..='9'), &['-'])
}

/// A lower-case DNS name, as most objects are named.
pub fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

fn is_word(text: &str, is_edge: impl Fn(char) -> bool + Copy, inner: &[char]) -> bool {
    text.len() <= 63
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || inner.contains(&c))
}
