//! The schemas that Rancher derives from a node driver's flags. Other drivers' kinds take anything.

use serde_json::{Value, json};

use super::profile::Profile;

/// Options by name: `text`, `text=default`, `switch?` and `list[]`. Integers are text.
const AMAZONEC2: &str = "accessKey secretKey sessionToken ami region=us-east-1 vpcId zone=a subnetId \
    securityGroupReadonly? securityGroup[]=rancher-nodes openPort[] tags instanceType=t2.micro deviceName \
    rootSize=16 volumeType=gp2 iamInstanceProfile sshUser=ubuntu requestSpotInstance? spotPrice=0.50 \
    blockDurationMinutes=0 privateAddressOnly? usePrivateAddress? monitoring? useEbsOptimizedInstance? \
    sshKeyContents keypairName retries=5 endpoint insecureTransport? userdata encryptEbsVolume? kmsKey \
    httpEndpoint httpTokens";
const AMAZONEC2_AFTER_2_7: &str =
    "httpProtocolIpv6=disabled ipv6AddressCount=0 enablePrimaryIpv6? ipv6AddressOnly?";
const AZURE: &str = "environment=AzurePublicCloud subscriptionId tenantId resourceGroup sshUser dockerPort=2376 \
    location size image vnet subnet subnetPrefix availabilitySet nsg plan managedDisks? faultDomainCount=3 \
    updateDomainCount=5 diskSize=30 customData privateIpAddress storageType usePrivateIp? noPublicIp? \
    staticPublicIp? dns openPort[] clientId clientSecret tags availabilityZone enablePublicIpStandardSku? \
    acceleratedNetworking?";
const GOOGLE: &str = "zone machineType machineImage username=docker-user authEncodedJson project scopes diskSize \
    diskType network subnetwork address preemptible? tags useInternalIp? useInternalIpOnly? useExisting? \
    openPort[] externalFirewallRulePrefix internalFirewallRulePrefix userdata vmLabels";

pub(super) fn schema(kind: &str, profile: Profile) -> Option<Value> {
    let options: &[&str] = match kind {
        "Amazonec2Config" if profile.is_old() => &[AMAZONEC2],
        "Amazonec2Config" => &[AMAZONEC2, AMAZONEC2_AFTER_2_7],
        "AzureConfig" => &[AZURE],
        "GoogleConfig" => &[GOOGLE],
        _ => return None,
    };
    let options = options.iter().flat_map(|list| list.split_whitespace());
    Some(json!({"type": "object", "properties": options.map(property).collect::<Value>()}))
}

fn property(option: &str) -> (&str, Value) {
    let (name, default) = option.split_once('=').unwrap_or((option, ""));
    if let Some(name) = name.strip_suffix('?') {
        (name, json!({"type": "boolean", "default": false}))
    } else if let Some(name) = name.strip_suffix("[]") {
        let mut list = json!({"type": "array", "items": {"type": "string"}, "nullable": true});
        if !default.is_empty() {
            list["default"] = json!([default]);
        }
        (name, list)
    } else {
        (name, json!({"type": "string", "default": default}))
    }
}
