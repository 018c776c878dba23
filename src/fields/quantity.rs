//! Kubernetes quantities, such as `500m` and `256Mi`, which Rancher respells when it saves them.

const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// Powers of a thousand, from a billionth upwards.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// The quantity in billionths, rounded up as Kubernetes does; `None` if the text is not one.
pub fn nanos(text: &str) -> Option<u128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, suffix) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let position =
        |suffixes: &[&str]| i32::try_from(suffixes.iter().position(|known| *known == suffix)?).ok();
    let exponent = if let Some(power) = position(&BINARY) {
        digits = digits.checked_mul(1024_u128.pow(power.unsigned_abs() + 1))?;
        9
    } else if let Some(power) = position(&DECIMAL) {
        3 * power
    } else {
        let power: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
        power.checked_add(9)?
    };
    let exponent = exponent.checked_sub(fraction.len().try_into().ok()?)?;
    let scale = 10_u128.checked_pow(exponent.unsigned_abs())?;
    if exponent < 0 {
        Some(digits.div_ceil(scale))
    } else {
        digits.checked_mul(scale)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_quantity_agree() {
        for (a, b) in [
            ("0.5", "500m"),
            ("1024Mi", "1Gi"),
            ("1e3", "1k"),
            ("1.5Gi", "1536Mi"),
            ("2", "2000m"),
        ] {
            assert_eq!(nanos(a).unwrap(), nanos(b).unwrap(), "{a} and {b}");
        }
        assert_ne!(nanos("1G"), nanos("1Gi"));
        for malformed in ["", "Mi", "1GB", "1.2.3", "-1", "1e999999999999"] {
            assert_eq!(nanos(malformed), None, "{malformed}");
        }
    }
}
