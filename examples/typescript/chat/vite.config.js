export default {
  build: {
    outDir: "../dist/chat/public",
    emptyOutDir: true,
    rolldownOptions: { output: { entryFileNames: "page.js" } },
  },
};
