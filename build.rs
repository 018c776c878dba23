//! Generates the gRPC server from `proto/`. protox parses the files, so `protoc` is not needed.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["controller.proto", "provider.proto"], ["proto"])?;
    tonic_prost_build::configure()
        .build_client(false)
        .use_arc_self(true)
        .bytes(".tfplugin6.DynamicValue")
        .compile_fds(descriptors)?;
    Ok(())
}
