//! `bindgen MODULE FOLDER` does what `wasm-bindgen --target web --out-dir FOLDER MODULE` does.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [module, folder] = &arguments[..] else {
        return Err("usage: bindgen MODULE FOLDER".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(module).web(true)?.omit_default_module_path(false).typescript(true);
    Ok(bindgen.generate(folder)?)
}
