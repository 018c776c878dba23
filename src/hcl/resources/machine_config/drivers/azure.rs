//! The options of the Azure node driver.

use super::{flag, list, preset, text};
use crate::fields::Field;

#[rustfmt::skip]
pub const OPTIONS: &[Field] = &[
    preset("environment", "/environment", "AzurePublicCloud", "The Azure cloud to use."),
    preset("location", "/location", "westus", "The Azure region."),
    preset("resource_group", "/resourceGroup", "docker-machine", "The resource group, which the driver creates if need be."),
    preset("image", "/image", "canonical:UbuntuServer:18.04-LTS:latest", "The image, as `publisher:offer:sku:version` or a resource id."),
    preset("size", "/size", "Standard_D2_v2", "The VM size."),
    text("custom_data", "/customData", "Cloud-init data: the content, not a path."),
    text("tags", "/tags", "VM tags as `key1,value1,key2,value2`."),
    preset("availability_set", "/availabilitySet", "docker-machine", "The availability set of the VMs."),
    text("availability_zone", "/availabilityZone", "An availability zone to use in place of the set. Needs managed disks and the standard public IP SKU."),
    preset("fault_domain_count", "/faultDomainCount", "3", "The number of fault domains of a new availability set."),
    preset("update_domain_count", "/updateDomainCount", "5", "The number of update domains of a new availability set."),
    flag("managed_disks", "/managedDisks", "Uses managed disks instead of a storage account."),
    preset("disk_size", "/diskSize", "30", "The size of a managed disk in GB."),
    preset("storage_type", "/storageType", "Standard_LRS", "The storage tier of the system disk."),
    preset("vnet", "/vnet", "docker-machine-vnet", "The virtual network, as `name` or `resource-group:name`."),
    preset("subnet", "/subnet", "docker-machine", "The subnet's name."),
    preset("subnet_prefix", "/subnetPrefix", "192.168.0.0/16", "The address range of the subnet, if the driver creates it."),
    preset("nsg", "/nsg", "docker-machine-nsg", "The network security group, by name or resource id."),
    list("open_port", "/openPort", "Ports to open to the internet, such as `8080/tcp`."),
    flag("accelerated_networking", "/acceleratedNetworking", "Turns on accelerated networking for each VM's interface."),
    flag("no_public_ip", "/noPublicIp", "Gives VMs no public address."),
    flag("static_public_ip", "/staticPublicIp", "Makes each public address static."),
    flag("use_public_ip_standard_sku", "/enablePublicIpStandardSku", "Creates public addresses with the standard SKU."),
    text("dns", "/dns", "A DNS label for the public address."),
    text("private_ip_address", "/privateIpAddress", "A fixed private address, so only for a pool of one."),
    flag("use_private_ip", "/usePrivateIp", "Reaches VMs at their private address."),
    flag("private_address_only", "/privateAddressOnly", "Has no effect, as the Azure driver has no such option. Use `no_public_ip`.").unsent(),
    preset("ssh_user", "/sshUser", "docker-user", "The login user to create."),
    text("docker_port", "/dockerPort", "The Docker engine's port, which RKE2 does not use."),
    text("subscription_id", "/subscriptionId", "The subscription. Prefer a cloud credential, which can change without rebuilding machines.").sensitive(),
    text("tenant_id", "/tenantId", "The tenant of the service principal.").sensitive(),
    text("client_id", "/clientId", "The service principal's application id.").sensitive(),
    text("client_secret", "/clientSecret", "The service principal's secret.").sensitive(),
];
