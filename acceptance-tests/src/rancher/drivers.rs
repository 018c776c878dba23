//! The schemas that Rancher derives from a node driver's flags. Other drivers' kinds take anything.
//!
//! Follows `pkg/controllers/management/drivers/nodedriver` and `drivers/{amazonec2,azure,google}`
//! of rancher/machine.

use serde_json::{Value, json};

use super::profile::{Behaviour, Profile};

/// Options by name: `text`, `text=default`, `switch?` and `list[]`. Integers are text.
const AMAZONEC2: &str = "accessKey secretKey sessionToken ami region=us-east-1 vpcId zone=a subnetId \
    securityGroupReadonly? securityGroup[]=rancher-nodes openPort[] tags instanceType=t2.micro deviceName \
    rootSize=16 volumeType=gp2 iamInstanceProfile sshUser=ubuntu requestSpotInstance? spotPrice=0.50 \
    blockDurationMinutes=0 privateAddressOnly? usePrivateAddress? monitoring? useEbsOptimizedInstance? \
    sshKeyContents keypairName retries=5 endpoint insecureTransport? userdata encryptEbsVolume? kmsKey \
    httpEndpoint httpTokens";
const AMAZONEC2_IPV6: &str =
    "httpProtocolIpv6=disabled ipv6AddressCount=0 enablePrimaryIpv6? ipv6AddressOnly?";
const AZURE: &str = "environment=AzurePublicCloud subscriptionId tenantId resourceGroup sshUser dockerPort=2376 \
    location size image vnet subnet subnetPrefix availabilitySet nsg plan managedDisks? faultDomainCount=3 \
    updateDomainCount=5 diskSize=30 customData privateIpAddress storageType usePrivateIp? noPublicIp? \
    staticPublicIp? dns openPort[] clientId clientSecret tags availabilityZone enablePublicIpStandardSku? \
    acceleratedNetworking?";
const GOOGLE: &str = "zone machineType machineImage username=docker-user authEncodedJson project diskSize \
    diskType network subnetwork address preemptible? tags useInternalIp? useInternalIpOnly? useExisting? \
    openPort[] userdata scopes=https://www.googleapis.com/auth/devstorage.read_only,\
    https://www.googleapis.com/auth/logging.write,https://www.googleapis.com/auth/monitoring.write";
const GOOGLE_FIREWALL: &str = "externalFirewallRulePrefix internalFirewallRulePrefix vmLabels";

pub(super) fn schema(kind: &str, profile: Profile) -> Option<Value> {
    let options: &[&str] = match kind {
        "Amazonec2Config" if profile.has(Behaviour::Ec2Ipv6Options) => &[AMAZONEC2, AMAZONEC2_IPV6],
        "Amazonec2Config" => &[AMAZONEC2],
        "AzureConfig" => &[AZURE],
        "GoogleConfig" if profile.has(Behaviour::GoogleFirewallOptions) => {
            &[GOOGLE, GOOGLE_FIREWALL]
        }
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
