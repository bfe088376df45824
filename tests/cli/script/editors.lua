-- Edits a script in Neovim, through its own client. Nothing is saved.

local function wait_until(what, holds)
  assert(vim.wait(120000, holds, 10), "gave up waiting until " .. what)
end

local function type_lines(buffer, lines)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
end

local function finding(buffer, text)
  local found
  wait_until("a finding has " .. text, function()
    found = vim.iter(vim.diagnostic.get(buffer)):find(function(it)
      return it.message:find(text, 1, true)
    end)
    return found ~= nil
  end)
  return found
end

-- Asks with the cursor just after `text`.
local function ask(method, text)
  for number, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, false)) do
    local _, last = line:find(text, 1, true)
    if last then
      vim.api.nvim_win_set_cursor(0, { number, last })
    end
  end
  local params = vim.lsp.util.make_position_params(0, "utf-16")
  local _, reply = next(vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, 120000))
  return reply.result
end

local function labels(items)
  return vim.tbl_map(function(item)
    return item.label
  end, items)
end

vim.cmd("filetype on")
vim.cmd.edit("lib/money.rhai")
local module = vim.api.nvim_get_current_buf()
vim.cmd("hide edit job.rhai")
local job = vim.api.nvim_get_current_buf()
wait_until("the server is attached", function()
  return #vim.lsp.get_clients({ bufnr = job }) == 1 and #vim.lsp.get_clients({ bufnr = module }) == 1
end)

local line = 'let reply = llm.chat("😀é", #{ temprature: 0.0 });'
type_lines(job, { 'import "lib/money" as money;', line, 'mcp.call("find_order", #{ number: money::show(1) });' })
local typo = finding(job, "did you mean `temperature`?")
assert(typo.lnum == 1 and line:sub(typo.col + 1, typo.end_col) == "temprature", vim.inspect(typo))

assert(ask("hover", "llm.ch").contents.value:find("Asks a model"))
assert(ask("hover", '"find_').contents.value:find("Finds an order"))
assert(ask("hover", "#{ num").contents.value:find("As on the receipt"))
assert(ask("hover", "::sh").contents.value:find("Cents as euros"))
local defined = ask("definition", "::sh")
assert(defined.uri == vim.uri_from_bufnr(module) and defined.range.start.line == 1, vim.inspect(defined))
assert(vim.deep_equal(labels(ask("completion", 'mcp.call("')), { "find_order", "shop" }))
assert(vim.deep_equal(labels(ask("completion", '"find_order", #{ ')), { "number" }))
assert(vim.list_contains(labels(ask("completion", '"😀é", #{ te')), "temperature"))

type_lines(module, { "fn shown(cents) { cents }" })
finding(job, "did you mean `shown`?")

type_lines(job, { "for n in range(2):", "    print(f'😀 {n}')" })
finding(job, "write this line as")
vim.lsp.buf.code_action({ apply = true })
wait_until("the findings are gone", function()
  return #vim.diagnostic.get(job) == 0
end)
local rewritten = vim.api.nvim_buf_get_lines(job, 0, -1, false)
assert(vim.deep_equal(rewritten, { "for n in 0..2 {", "    print(`😀 ${n}`);", "}" }), vim.inspect(rewritten))

io.stdout:write("all passed\n")
