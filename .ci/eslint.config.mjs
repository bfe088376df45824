import js from "@eslint/js";

// tsc checks the names in the page's script, against the browser's own list.
export default [js.configs.recommended, { files: ["src/**/*.js"], rules: { "no-undef": "off" } }];
