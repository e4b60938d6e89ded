// Pack lib/ as a prebuilt extension: a module federation container that borrows every package
// from JupyterLab. Unlike JupyterLab's own builder, this depends on the lock file alone.
const webpack = require("webpack");
const { name, version, description, license, devDependencies } = require("./package.json");

const borrowed = Object.keys(devDependencies).filter((each) => each.startsWith("@"));
const asProvided = { import: false, singleton: true, requiredVersion: false };

/** Write the package.json from which Jupyter learns of the extension. */
function writeManifest(compiler) {
  compiler.hooks.thisCompilation.tap(name, (compilation) => {
    const stage = webpack.Compilation.PROCESS_ASSETS_STAGE_REPORT;
    compilation.hooks.processAssets.tap({ name, stage }, (assets) => {
      const load = `static/${Object.keys(assets).find((file) => file.startsWith("remoteEntry."))}`;
      const jupyterlab = { extension: true, _build: { load, extension: "./extension" } };
      const text = JSON.stringify({ name, version, description, license, jupyterlab }, null, 2);
      compilation.emitAsset("../package.json", new webpack.sources.RawSource(`${text}\n`));
    });
  });
}

module.exports = {
  mode: "production",
  entry: {},
  output: {
    path: `${__dirname}/labextension/static`,
    filename: "[name].[contenthash:8].js",
    publicPath: "auto",
  },
  plugins: [
    new webpack.container.ModuleFederationPlugin({
      name,
      library: { type: "var", name: ["_JUPYTERLAB", name] },
      filename: "remoteEntry.[contenthash:8].js",
      exposes: { "./extension": "./lib/index.js" },
      shared: Object.fromEntries(borrowed.map((each) => [each, asProvided])),
    }),
    writeManifest,
  ],
};
